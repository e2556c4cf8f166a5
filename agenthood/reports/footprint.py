"""The static size of commands, skills and subagents. Computed on demand and never stored."""

import os
from collections.abc import Sequence

from agenthood.hosts import frontmatter, syntax
from agenthood.hosts.extensions import Extension, Search
from agenthood.hosts.walk import files_under
from agenthood.measure.tokens import count_tokens
from agenthood.model import Confidence, clean_name, weakest
from agenthood.reports.report import Report, Row

MAX_EXACT_BYTES = 16 * 2**20  # of text in one extension; the rest is estimated from samples
SAMPLE_BYTES = 2**13
SUMMED = ("always_loaded_tokens", "on_use_tokens", "input_tokens", "output_tokens", "total_tokens")
_SMALL_SAMPLE = 512


def footprint(paths: Sequence[str] = (), model: str | None = None) -> Report:
    """Of `paths`, or of the user's hosts and this project. What could not be read is in "problems"."""
    search = Search()
    for path in paths:
        search.path(path)
    if not paths:
        search.everywhere()
    rows, problems = [], search.problems
    for extension in search.found.values():
        try:
            rows.append(_row(extension, Scale(model), problems))
        except (syntax.Unusable, OSError) as error:
            problems.append(f"{extension.file}: {getattr(error, 'strerror', None) or error}")
    rows.sort(key=lambda row: (-row["total_tokens"], row["surface"], row["name"], row["path"]))
    problems = list(dict.fromkeys(problems))
    notes = [f"not counted: {problem}" for problem in problems]
    notes += [
        f"{row['name']} has over {MAX_EXACT_BYTES >> 20} MB of text, so its size is estimated from samples"
        for row in rows
        if row["confidence"] is Confidence.HEURISTIC
    ]
    return Report(rows, totals(rows, SUMMED), {"problems": problems}, notes)


def totals(rows: Sequence[Row], keys: Sequence[str]) -> Row:
    sums = {key: sum(row[key] for row in rows) for key in keys}
    return {**sums, "confidence": weakest(row["confidence"] for row in rows)}


class Scale:
    """Counts the parts of one extension, and keeps their weakest confidence."""

    def __init__(self, model: str | None) -> None:
        self.model, self.bytes_left = model, MAX_EXACT_BYTES
        self.levels: set[Confidence] = set()

    def texts(self, *texts: str) -> int:
        counts = [count_tokens(text, self.model) for text in texts]
        self.levels.update(count.confidence for count in counts)
        return sum(count.tokens for count in counts)

    def resource(self, path: str) -> int | None:
        """None for a file that is not text."""
        size = os.path.getsize(path)
        with open(path, "rb") as stream:
            sample = stream.read(SAMPLE_BYTES)
            if not _is_text(sample):
                return None
            if size <= self.bytes_left:
                self.bytes_left -= size
                return self.texts(_decoded(sample + stream.read(size)).strip())
        self.levels.add(Confidence.HEURISTIC)
        sample = sample[: max(size // 16, _SMALL_SAMPLE)]
        return self.texts(_decoded(sample)) * size // len(sample)


def _row(extension: Extension, scale: Scale, problems: list[str]) -> Row:
    fields, body = _definition(extension.file)
    surface, origin = extension.surface, extension.origin
    name = extension.name if surface == "command" else fields.get("name") or extension.name
    listed = scale.texts(name if surface == "skill" else "", fields.get("description", ""))
    own = listed + scale.texts(body, fields.get("argument-hint", "") if surface == "command" else "")
    resources = _resources(extension.file, scale, problems) if surface == "skill" else []
    whole = own + sum(resource["tokens"] or 0 for resource in resources)
    hidden = fields.get("disable-model-invocation", "").lower() in ("true", "yes")
    always_loaded = 0 if hidden else listed
    return {
        "name": clean_name(name),
        "surface": surface,
        "kind": "static",
        "always_loaded_tokens": always_loaded,
        "on_use_tokens": whole - always_loaded,
        "input_tokens": whole,
        "output_tokens": 0,
        "total_tokens": whole,
        "confidence": weakest(scale.levels),
        "hosts": list(origin.hosts),
        "install_scope": origin.scope,
        "plugin": origin.plugin,
        "path": extension.file,
        "resources": resources,
    }


def _definition(path: str) -> tuple[dict[str, str], str]:
    """The fields and the prompt of a Markdown or TOML file."""
    if os.path.getsize(path) > MAX_EXACT_BYTES:
        raise syntax.Unusable(f"it is larger than {MAX_EXACT_BYTES >> 20} MB")
    with open(path, "rb") as stream:
        text = _decoded(stream.read())
    if "\0" in text:
        raise syntax.Unusable("it is not UTF-8 text; save the file as UTF-8")
    if not path.endswith(".toml"):
        return frontmatter.split(text)
    fields = {key: str(value).strip() for key, value in syntax.TOML.parse(text).items()}
    return fields, fields.get("prompt") or fields.get("developer_instructions", "")


def _resources(definition: str, scale: Scale, problems: list[str]) -> list[Row]:
    """Sorted by path, each file once. One that is not text has no tokens."""
    folder = os.path.dirname(definition)
    resources, seen = [], {_identity(definition)}
    for path in sorted(files_under(folder, problems)):
        try:
            if (identity := _identity(path)) not in seen:
                seen.add(identity)
                name = path[len(folder) + 1 :].replace(os.sep, "/")
                resources.append({"path": name, "tokens": scale.resource(path)})
        except OSError as error:
            problems.append(f"{path}: {error.strerror}")
    return resources


def _identity(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _is_text(sample: bytes) -> bool:
    """No NUL, and mostly UTF-8: a stray accent in another encoding does not make a file binary."""
    mostly_utf8 = _decoded(sample).count("\ufffd") <= len(sample) // 5
    return mostly_utf8 and b"\0" not in sample and not sample.startswith(b"%PDF-")


def _decoded(data: bytes) -> str:
    """Line ends are made alike, so that a gate gives the same size on every checkout."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
