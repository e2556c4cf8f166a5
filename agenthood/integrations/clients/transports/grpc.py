"""gRPC, which is only watched for model calls so that totals can say what they lack."""

from functools import wraps
from types import ModuleType
from typing import Any

from agenthood.guard import guard
from agenthood.integrations.clients import unseen


def patch(module: ModuleType) -> None:
    """Stubs make a callable for each method at once, so only calling one shows that it is used."""

    def noting(call: Any) -> Any:
        @wraps(call)
        def noted(self: Any, *args: Any, **kwargs: Any) -> Any:
            with guard("instrument"):
                if unseen.is_model_method(self._method):
                    unseen.record("gRPC")
            return call(self, *args, **kwargs)

        return noted

    for kind in [value for name, value in vars(module).items() if name.endswith("MultiCallable")]:
        for name in ("__call__", "with_call", "future"):
            if name in vars(kind) and kind.__module__ == module.__name__:
                setattr(kind, name, noting(vars(kind)[name]))
