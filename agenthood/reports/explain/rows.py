"""The rows of `explain`, which are the same for metered runs and for hosts' logs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import NamedTuple

from agenthood.conversation.conversation import UNLOGGED
from agenthood.conversation.profile import DEAREST_RESULTS, Figures, Replay
from agenthood.conversation.prompt import Source, apportion, name_of
from agenthood.conversation.savings import Waste
from agenthood.records import NANO
from agenthood.reports.explain import advice as explain_advice
from agenthood.reports.periods import moment
from agenthood.reports.report import Report, Row, spend
from agenthood.store.figures import Sums


class Thread(NamedTuple):
    """A replayed conversation, and the subagent or nested run that it belongs to, if any."""

    subagent: str
    replay: Replay


def report(
    causes: Mapping[Source, Figures], bill: Sums, waste: Waste, subagents: Mapping[str, int], unseen: int = 0
) -> Report:
    """Rows that add up to the bill exactly. What the causes leave of it is unlogged."""
    costs = split(causes, bill)
    tokens = Counter({source: each.carried + each.written for source, each in causes.items()})
    tokens[UNLOGGED] += max(bill.total_tokens - tokens.total(), 0)
    rows = [
        {
            "name": name_of(source),
            "kind": source[0],
            "server": source[2] or None,
            "tokens": tokens[source],
            "cost_usd": cost / NANO if bill.priced else None,
            "share": cost / bill.cost if bill.cost else None,
        }
        for source, cost in sorted(costs.items(), key=lambda each: (-each[1], -tokens[each[0]], each[0]))
        if cost or tokens[source]
    ]
    servers = Counter[str]()
    for (_, _, server), cost in costs.items():
        servers[server] += cost if server else 0
    found = waste.savings()
    savings = explain_advice.rows(found, bill.cost)
    losses = sum(each.cost for key, each in found.items() if key.kind.startswith("cache_"))
    totals = {"model_calls": bill.calls, "tokens": bill.total_tokens, **spend(bill, unseen)}
    totals["cache_loss_usd"] = round(losses) / NANO if bill.priced else None
    extra = {"savings": savings, "servers": _ranked(servers, bill), "subagents": _ranked(subagents, bill)}
    return Report(rows, totals, extra)


def split(causes: Mapping[Source, Figures], bill: Sums) -> dict[Source, int]:
    """The bill in whole nano-dollars, by cause."""
    costs = {UNLOGGED: 0.0, **{source: each.cost for source, each in causes.items()}}
    if (rest := bill.cost - sum(costs.values())) >= 1:
        costs[UNLOGGED] += rest
    return dict(zip(costs, apportion(bill.cost, list(costs.values())), strict=True))


def detail(threads: Sequence[Thread], zone: tzinfo | None) -> Row:
    """For one run or session: each turn, and the dearest single results. Each thread's turns start at 1."""
    threads = [each for each in threads if each.replay.requests]
    turns, results = list[Row](), list[Row]()
    for number, (subagent, replay) in enumerate(sorted(threads, key=_main_first), 1):
        where = {"conversation": number, "subagent": subagent or None}
        numbers, count = [], 0
        for turn in replay.turns:
            request, loss = turn.request, turn.loss
            numbers.append(count := count + request.billed)
            if request.billed:
                largest = max(turn.added, key=lambda each: each.size, default=None)
                turns.append(
                    {
                        **where,
                        "turn": count,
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
        results += [
            {
                "name": name_of(result.source),
                "server": result.source[2] or None,
                **where,
                "turn": max(numbers[result.turn - 1], 1),
                "tokens": result.size,
                "sends": result.sends,
                "cost_usd": None if result.unpriced and not result.cost else round(result.cost) / NANO,
            }
            for result in replay.dearest_results()
        ]
    results.sort(key=lambda row: (-(row["cost_usd"] or 0), -row["tokens"]))
    return {"turns": turns, "results": results[:DEAREST_RESULTS]}


def _main_first(thread: Thread) -> tuple[bool, int]:
    return bool(thread.subagent), -thread.replay.requests


def _ranked(costs: Mapping[str, int], bill: Sums) -> list[Row]:
    return [
        {"name": name, "cost_usd": cost / NANO, "share": cost / bill.cost}
        for name, cost in sorted(costs.items(), key=lambda each: (-each[1], each[0]))
        if cost and bill.cost
    ]
