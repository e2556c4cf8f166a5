"""`agenthood runs`"""

import sys

from agenthood import config
from agenthood.cli import output
from agenthood.cli.options import Options, QuickCommand, with_options
from agenthood.cli.output import Column
from agenthood.reports.runs import runs

CLASS = QuickCommand
ON_A_TERMINAL = 30  # rows, unless `--limit` says otherwise
COLUMNS = (
    Column("MEMBER", "name", output.text),
    Column("ID", "id", output.text),
    Column("OUTCOME", "outcome", output.text),
    Column("START", "start", output.time_of_day, optional=True),
    Column("TIME", "duration_ms", output.milliseconds),
    Column("MODEL CALLS", "model_calls", optional=True),
    Column("TOKENS", "total_tokens"),
    output.COST,
    Column("LABELS", "labels", output.labels, optional=True),
)


@with_options()
def command(options: Options) -> None:
    """Single runs, the dearest first, each with its nested runs' spend.

    Example: agenthood runs --where outcome=failed --sort start --since 7d
    """
    limit = options.limit or (ON_A_TERMINAL if sys.stdout.isatty() and not options.as_json else None)
    report = runs(config.load_checked(), options.query, options.sort, limit)
    labelled = any(row["labels"] for row in report.rows)
    output.show(report, COLUMNS if labelled else COLUMNS[:-1], options.as_json)
