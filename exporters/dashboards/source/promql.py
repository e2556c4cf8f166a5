"""PromQL for counters that are sparse and start above zero."""


def growth(series: str, window: str, by: tuple[str, ...] = ()) -> str:
    """How much a counter grew, summed by some labels.

    `increase()` alone would miss a series' first value, such as a member's first failure, and would
    extrapolate whole numbers. Each series takes the first of these cases that applies:

    1. It was there when the window began: the difference.
    2. Its target was up then, without it or with a ledger that has since been replaced: all of it.
    3. Its target came up later, and it appeared later still: all of it.
    4. Its target has gone, or arrived with history that is not this window's: `increase()`.
    """
    target = "on (job, instance)"
    cases = (
        f"({series} - {series} offset {window} >= 0)",
        f"({series} and {target} up offset {window} == 1)",
        f"({series} and count_over_time({series}[{window}])\n"
        f"    < {target} group_left () sum_over_time(up[{window}]))",
        f"increase({series}[{window}])",
    )
    total = f"sum by ({', '.join(by)})" if by else "sum"
    return f"{total} (\n  " + "\n  or ".join(cases) + "\n)"
