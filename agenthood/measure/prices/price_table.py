"""genai-prices' table, imported without the package's `__init__`, which imports httpx2.

The worker loads prices while the program runs. openai 2.x looks for httpx2 in `sys.modules` on each request,
and raises if it finds it half imported.
"""

import sys
from importlib.util import find_spec, module_from_spec
from typing import Any


def _put_off_init(name: str) -> None:
    """Make a package whose `__init__` runs only when the program asks it for something that it lacks."""
    if name in sys.modules or not (spec := find_spec(name)) or not (loader := spec.loader):
        return
    package = module_from_spec(spec)

    def init_and_get(attribute: str) -> Any:
        loader.exec_module(package)
        vars(package).pop("__getattr__", None)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = init_and_get
    sys.modules.setdefault(name, package)


_put_off_init("genai_prices")

import genai_prices.types as types  # noqa: E402
from genai_prices.data_snapshot import get_snapshot  # noqa: E402
from genai_prices.data_units import unit_data  # noqa: E402

__all__ = ["get_snapshot", "types", "unit_data"]
