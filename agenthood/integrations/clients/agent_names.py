"""The name that a framework gives the agent which is running now. It becomes the label `agent`."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import wraps
from inspect import iscoroutinefunction
from types import ModuleType
from typing import Any

from agenthood.core import labels
from agenthood.guard import guard
from agenthood.records import Step

# ADK and CrewAI keep no current agent of their own.
_running: ContextVar[object] = ContextVar("agenthood_agent", default=None)
_STEPS_OF_AN_AGENT = ("model", "agent", "tools", "")  # the nodes inside LangGraph's ready-made agents


def with_agent(step: Step) -> Step:
    """Label a step with the current agent, unless the program has set that label itself."""
    with guard("agent_label"):
        if "agent" not in (step.labels or ()) and (name := current_agent()):
            step.labels = labels.merged(step.labels, {"agent": name})
    return step


def current_agent() -> str:
    """The agent's name, or "" if no framework that is in use gives one."""
    for module, read in _READERS:
        if module in sys.modules and (name := read(sys.modules[module])) and isinstance(name, str):
            return name
    return name if isinstance(name := _running.get(), str) else ""


def _of_pydantic_ai(module: ModuleType) -> object:
    context = getattr(module, "get_current_run_context", lambda: None)()
    return getattr(getattr(context, "agent", None), "name", None)


def _of_openai_agents(module: ModuleType) -> object:
    """Its spans exist even while its tracing is off. Each keeps the one that was current before it."""
    span = module.get_current_span()
    while (data := getattr(span, "span_data", None)) is not None:
        if data.type == "agent":
            return data.name
        span = getattr(getattr(span, "_prev_span_token", None), "old_value", None)
    return None


def _of_langgraph(module: ModuleType) -> object:
    """`create_agent`'s name, or else the innermost node that the program itself named."""
    metadata = (module.var_child_runnable_config.get() or {}).get("metadata") or {}
    nodes = [each.partition(":")[0] for each in metadata.get("langgraph_checkpoint_ns", "").split("|")]
    named = [node for node in nodes if node not in _STEPS_OF_AN_AGENT and not node.isdigit()]
    return metadata.get("lc_agent_name") or (named[-1] if named else None)


_READERS: tuple[tuple[str, Callable[[ModuleType], object]], ...] = (
    ("pydantic_ai._run_context", _of_pydantic_ai),
    ("agents.tracing.create", _of_openai_agents),
    ("langchain_core.runnables.config", _of_langgraph),
)


def patch_adk(module: ModuleType) -> None:
    """Name the agent while its `run_async` works, and not while the program handles what that yields."""
    run = module.BaseAgent.run_async

    @wraps(run)
    async def run_async(agent: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with aclosing(run(agent, *args, **kwargs)) as events:
            while True:
                with _Running(agent.name):
                    event = await anext(events, _running)
                if event is _running:
                    return
                yield event

    module.BaseAgent.run_async = run_async


def patch_crewai(module: ModuleType) -> None:
    """Name the agent by its role, as that was written: a crew fills the user's inputs into it."""
    for name in ("execute_task", "aexecute_task", "kickoff", "kickoff_async"):
        if name in vars(module.Agent):
            setattr(module.Agent, name, _in_role(getattr(module.Agent, name)))


def _in_role(work: Any) -> Any:
    def role(agent: Any) -> _Running:
        return _Running(getattr(agent, "_original_role", None) or agent.role)

    @wraps(work)
    def in_role(agent: Any, *args: Any, **kwargs: Any) -> Any:
        with role(agent):
            return work(agent, *args, **kwargs)

    @wraps(work)
    async def in_role_async(agent: Any, *args: Any, **kwargs: Any) -> Any:
        with role(agent):
            return await work(agent, *args, **kwargs)

    return in_role_async if iscoroutinefunction(work) else in_role


class _Running:
    def __init__(self, name: object) -> None:
        self._name = name

    def __enter__(self) -> None:
        self._outer = _running.get()
        _running.set(self._name)

    def __exit__(self, *_: object) -> None:
        _running.set(self._outer)  # `reset` raises when a dropped coroutine is closed in another context
