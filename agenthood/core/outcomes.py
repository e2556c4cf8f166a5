"""What an exception means for a run or a call."""

from agenthood.records import Outcome

EXIT_PARKED = 75  # EX_TEMPFAIL


class Parked(Exception):
    """Raise this when a run stops to wait for a person. It propagates, and is no failure."""


def outcome_of(error: BaseException | None) -> Outcome:
    """How work ended, by the exception that it raised, if any."""
    if error is None:
        return "succeeded"
    if isinstance(error, Parked):
        return "parked"
    if isinstance(error, SystemExit):
        return "succeeded" if error.code in (None, 0) else "parked" if error.code == EXIT_PARKED else "failed"
    if isinstance(error, BaseExceptionGroup):
        found = {outcome_of(each) for each in error.exceptions}
        return "failed" if "failed" in found else "parked" if "parked" in found else "cancelled"
    # asyncio's and trio's cancellations, an interrupt and a closed generator are not `Exception`s.
    return "failed" if isinstance(error, Exception) else "cancelled"


def error_type(error: BaseException | None, outcome: Outcome) -> str:
    """All that is ever recorded of an exception."""
    return type(error).__name__ if outcome == "failed" else ""
