"""PromQL for counters that are sparse and start above zero.

`increase()` alone would miss a series' first value, such as a member's first failure, and would extrapolate
whole numbers. History that a ledger already holds at its first scrape must not count as new, though.
"""

_TARGET = "on (job, instance)"


def rises(series: str, window: str, by: tuple[str, ...] = (), step: str = "15s") -> str:
    """For rules: a counter's rises from step to step, added up. Its cost grows with the window."""
    before = f"last_over_time({series}[1h] offset {step})"
    cases = (
        f"{series} - {before} >= 0",
        f"{series} < {before}",
        f"{series} and {_TARGET} up offset {step} == 1",
    )
    return f"sum_over_time({_sum(cases, by)}[{window}:{step}])"


def growth(series: str, up: str, window: str, by: tuple[str, ...] = ()) -> str:
    """For panels: how much a counter grew, up to this moment and over a window of any length.

    Each series takes the first of these cases that applies:

    1. It was there when the window began, and its home has since been replaced: `increase()`.
    2. It was there then: the difference.
    3. Its target was up then: all of it, with what it had reached before any replacement.
    4. Its target came up later, and it appeared later still: all of it.
    5. Its target arrived with history that is not this window's: `increase()`.
    """
    over, then = f"{series}[{window}]", f"{series} offset {window}"
    reached = f"({series} + (max_over_time({over}) > {series}) or last_over_time({over}))"
    scrapes = f"max by (job, instance) (sum_over_time({up}[{window}]))"
    cases = (
        f"increase({over}) and resets({over}) > 0 and {then}",
        f"last_over_time({over}) - {then} >= 0",
        f"{reached} and {_TARGET} {up} offset {window} == 1",
        f"{series} and resets({over}) == 0 and count_over_time({over}) < {_TARGET} group_left () {scrapes}",
        f"increase({over})",
    )
    return _sum(cases, by)


def _sum(cases: tuple[str, ...], by: tuple[str, ...]) -> str:
    return (f"sum by ({', '.join(by)})" if by else "sum") + " (\n  " + "\n  or ".join(cases) + "\n)"
