"""One run or session turn by turn, and its most expensive single results."""

from datetime import tzinfo
from typing import NamedTuple

from agenthood.conversation.profile import TOP_RESULTS, Replay
from agenthood.conversation.prompt import name_of
from agenthood.records import NANO
from agenthood.reports.periods import moment
from agenthood.reports.report import Row


class Turns(NamedTuple):
    """The rows of one conversation. Its turns are counted from 1."""

    subagent: str
    turns: list[Row]
    results: list[Row]


def of_conversation(subagent: str, replay: Replay, zone: tzinfo | None) -> Turns:
    """The rows of a replayed conversation."""
    turns, numbers = list[Row](), []
    for turn in replay.turns:
        request, loss = turn.request, turn.loss
        if request.billed:
            largest = max(turn.added, key=lambda each: each.size, default=None)
            turns.append(
                {
                    "turn": len(turns) + 1,
                    "time": moment(request.ts, zone),
                    "context_tokens": request.usage.prompt,
                    "cache_read_tokens": request.usage.cache_read,
                    "output_tokens": request.usage.output,
                    "cost_usd": None if request.cost is None else request.cost / NANO,
                    "grew_by": largest and name_of(largest.source),
                    "compacted": turn.compacted,
                    "cache_miss": loss and loss.reason,
                    "cache_loss_usd": round(loss.cost) / NANO if loss else 0.0,
                }
            )
        numbers.append(len(turns))
    results = [
        {
            "name": name_of(result.source),
            "server": result.source[2] or None,
            "turn": max(numbers[result.turn - 1], 1),
            "tokens": result.size,
            "sends": result.sends,
            "cost_usd": None if result.unpriced and not result.cost else round(result.cost) / NANO,
        }
        for result in replay.most_expensive_results()
    ]
    return Turns(subagent, turns, results)


def combined(conversations: list[Turns]) -> Row:
    """All the conversations' rows. Conversation 1 is the longest that is no subagent's."""
    turns, results = list[Row](), list[Row]()
    for number, each in enumerate(
        sorted(conversations, key=lambda each: (bool(each.subagent), -len(each.turns))), 1
    ):
        where = {"conversation": number, "subagent": each.subagent or None}
        turns += [where | row for row in each.turns]
        results += [row | where for row in each.results]
    results.sort(key=lambda row: (-(row["cost_usd"] or 0), -row["tokens"]))
    return {"turns": turns, "results": results[:TOP_RESULTS]}
