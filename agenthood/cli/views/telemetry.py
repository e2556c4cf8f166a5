"""Print the surface board, for `agenthood telemetry leaderboard --by surface`."""

from agenthood.cli import output
from agenthood.cli.options import Options
from agenthood.cli.output import Column
from agenthood.config import Config
from agenthood.reports.telemetry.report import Selection
from agenthood.reports.telemetry.surfaces import label, other_homes, surface_board

COLUMNS = (
    Column("SURFACE", "surface", output.text),
    Column("NAME", "name", output.text),
    Column("TOKENS IN", "input_tokens"),
    Column("TOKENS OUT", "output_tokens"),
    Column("TOTAL", "total_tokens"),
    Column("KIND", "kind", output.text),
)


def show_surfaces(config: Config, wanted: Selection, options: Options) -> None:
    """What ran beside what is on disk, each with a total of its own."""
    report = surface_board(config, wanted).ranked(options.sort, options.limit)
    totals = {kind: report.totals[kind] for kind in ("runtime", "static")}
    if options.as_json:
        output.print_json(report.document())
    else:
        if report.rows:
            rows = [{**row, "name": label(row)} for row in report.rows]
            output.print_table(COLUMNS, rows, [{"name": "TOTAL", "kind": k, **v} for k, v in totals.items()])
            levels = [
                f"{kind} {total['confidence']}" for kind, total in totals.items() if total["confidence"]
            ]
            print(f"Confidence: {', '.join(levels)}.")
        if definitions := report.totals["definition_tokens"]:
            print(f"Tool definitions, in neither total: {definitions:,} tokens.")
    output.say(*report.notes, *other_homes(config))
