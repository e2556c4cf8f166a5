"""What extensions add to a model's context before any work is done. Computed on demand and never stored."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from agenthood.errors import AgenthoodError
from agenthood.hosts.extensions import trial
from agenthood.hosts.extensions.finding import Extension, Origin, Program, Search
from agenthood.hosts.registry import Host
from agenthood.hosts.settings import syntax
from agenthood.measure.payloads import measure
from agenthood.records import Confidence, clean_name, weakest
from agenthood.reports.footprint import files, programs
from agenthood.reports.report import Report, Row

SUMMED = (
    "always_loaded_tokens",
    "on_use_tokens",
    "body_tokens",
    "resource_tokens",
    "input_tokens",
    "output_tokens",
    "total_tokens",
)


class Wanted(NamedTuple):
    """What to count, and how. Each is an option of `agenthood footprint`."""

    model: str | None = None  # if not given, the family that the extension's hosts run
    hosts: Collection[Host] = ()
    without: Collection[str] = ()  # surfaces and names
    run: bool = False
    seconds: float = 30

    def keeps(self, origin: Origin, *names: str) -> bool:
        """Whether something with this origin, and these surface and names, is wanted."""
        for_host = not self.hosts or not origin.hosts or any(host in self.hosts for host in origin.hosts)
        return for_host and not any(name in self.without for name in names)

    def model_for(self, origin: Origin) -> str | None:
        """The model whose tokens are counted. None where the hosts run several families."""
        hosts = [host for host in origin.hosts if host in self.hosts] or origin.hosts or self.hosts
        families = {host.traits.family for host in hosts}
        return self.model or (families.pop() if len(families) == 1 else None)


_DEFAULT = Wanted()


def footprint(paths: Sequence[str] = (), wanted: Wanted = _DEFAULT) -> Report:
    """The footprint of some paths, or else of the user's hosts and this project.

    "problems" names what could not be read or run, and "uncounted" the servers and hooks that were not run.
    """
    search = Search()
    for path in paths:
        search.path(path)
    if not paths:
        search.everywhere()
    rows, problems, uncounted = [], search.problems, list[Row]()
    for extension in search.found.values():
        try:
            if wanted.keeps(extension.origin, extension.surface, extension.name):
                rows.append(_file_row(extension, wanted, problems))
        except (syntax.Unusable, OSError) as error:
            problems.append(f"{extension.file}: {getattr(error, 'strerror', None) or error}")
    for program in search.programs.values():
        if wanted.keeps(program.origin, program.entry.surface, program.entry.name):
            rows += _program_rows(program, wanted, problems, uncounted)
    return _report(rows, list(dict.fromkeys(problems)), uncounted)


def server_footprint(words: Sequence[str], wanted: Wanted) -> Report:
    """The tool definitions of the MCP server that `words` start."""
    try:
        name, parts = programs.parts_of_server(trial.Command(words, wanted.seconds))
    except trial.Failed as error:
        raise AgenthoodError(f"cannot list the server's tools: {error}") from None
    return _report(_part_rows(parts, name, Origin(), wanted), [], [])


def totals_of(rows: Sequence[Row], keys: Sequence[str]) -> Row:
    """The sums of some columns, with the rows' weakest confidence."""
    sums = {key: sum(row[key] for row in rows) for key in keys}
    return {**sums, "confidence": weakest(row["confidence"] for row in rows)}


def _report(rows: list[Row], problems: list[str], uncounted: list[Row]) -> Report:
    rows.sort(key=lambda row: (-row["total_tokens"], row["surface"], row["name"], row["path"]))
    notes = [f"not counted: {problem}" for problem in problems]
    notes += [
        f"{row['name']} has over {files.MAX_EXACT_BYTES >> 20} MB of text, so its size is estimated"
        for row in rows
        if row["confidence"] is Confidence.HEURISTIC and row["path"]
    ]
    by_plugin = defaultdict(list)
    for row in rows:
        by_plugin[row["plugin"]].append(row)
    plugins = [{"name": name, **totals_of(parts, SUMMED)} for name, parts in by_plugin.items() if name]
    plugins.sort(key=lambda row: (-row["always_loaded_tokens"], row["name"]))
    extra = {"plugins": plugins, "problems": problems, "uncounted": uncounted}
    return Report(rows, totals_of(rows, SUMMED), extra, notes)


def _file_row(extension: Extension, wanted: Wanted, problems: list[str]) -> Row:
    name, size = files.size_of(extension, wanted.model_for(extension.origin), problems)
    return {**_row(extension.surface, name, extension.origin, size), "path": extension.file}


def _program_rows(program: Program, wanted: Wanted, problems: list[str], uncounted: list[Row]) -> list[Row]:
    surface, name = program.entry.surface, clean_name(programs.name_of(program))
    if reason := programs.why_not_run(program) or ("" if wanted.run else "--run starts it and counts it"):
        about = {"plugin": program.origin.plugin, "always_loaded": programs.is_always_loaded(program)}
        uncounted.append({"name": name, "surface": surface, **about, "reason": reason})
        return []
    try:
        parts = programs.parts_of(program, wanted.seconds)
        return _part_rows(parts, name if surface == "server" else "", program.origin, wanted)
    except trial.Failed as error:
        problems.append(f"{surface} {name}: {error}")
        return []


def _part_rows(parts: Iterable[programs.Part], server: str, origin: Origin, wanted: Wanted) -> list[Row]:
    rows = []
    for surface, name, content in parts:
        if wanted.keeps(origin, surface, name):
            size = measure(content, wanted.model_for(origin))
            row = _row(surface, name, origin, files.Size(size.tokens, 0, [], size.confidence))
            rows.append({**row, "server": clean_name(server)})
    return rows


def _row(surface: str, name: str, origin: Origin, size: files.Size) -> Row:
    resources = sum(resource["tokens"] or 0 for resource in size.resources)
    whole = size.always_loaded + size.body + resources
    return {
        "name": clean_name(name),
        "surface": surface,
        "kind": "static",
        "always_loaded_tokens": size.always_loaded,
        "on_use_tokens": size.body + resources,
        "body_tokens": size.body,
        "resource_tokens": resources,
        "input_tokens": whole,
        "output_tokens": 0,
        "total_tokens": whole,
        "confidence": size.confidence,
        "hosts": list(origin.hosts),
        "install_scope": origin.scope,
        "plugin": origin.plugin,
        "path": "",
        "resources": size.resources,
    }
