"""Validate the file and the environment with pydantic-settings, and word each problem with its fix."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from agenthood import home
from agenthood.config.settings import Budgets, Config, Invalid, Limits, MetricsExport, Otel, Price, Telemetry

Path = tuple[str, ...]

# The class at each path that has fixed keys; "*" stands for a name that the user chose.
_SHAPES: dict[Path, type] = {
    ("metrics_export",): MetricsExport,
    ("otel",): Otel,
    ("telemetry",): Telemetry,
    ("prices", "*"): Price,
    ("budgets",): Budgets,
    ("budgets", "members", "*"): Limits,
}
_OPT_OUT = re.compile(r"""(?i)telemetry["']?\s*:\s*(\{[^}]*?enabled?["']?\s*:\s*)?["']?(false|0|no|off)\b""")


class _Sections(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="AGENTHOOD_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    metrics_export: MetricsExport = MetricsExport()
    otel: Otel = Otel()
    telemetry: Telemetry = Telemetry()
    prices: dict[str, Price] = {}
    budgets: Budgets = Budgets()

    @classmethod
    def settings_customise_sources(cls, settings_cls: type[BaseSettings], *_: Any, **sources: Any) -> Any:
        return (sources["init_settings"],)  # `read` merges, to know where each value came from


class _Environment(EnvSettingsSource):
    def __call__(self) -> dict[str, Any]:
        # `AGENTHOOD_TELEMETRY=0` is the opt-out, not the section of that name.
        self.env_vars = {name: value for name, value in self.env_vars.items() if "__" in name}
        return super().__call__()


def read(config: Config, variables: list[str]) -> Config:
    problems: list[str] = []
    text, document = _parse(config.file, problems)
    values: dict[Path, object] = {}
    origins: dict[Path, str] = {}
    for path, value in _leaves(_our_sections(document, config.file, problems)):
        values[path], origins[path] = value, config.file
    for path, value in _leaves(_environment(variables, problems)):
        values[path], origins[path] = value, "AGENTHOOD_" + "__".join(path).upper()

    tree = _tree(values)
    try:
        sections = _Sections(**tree)
    except ValidationError as invalid:
        for error in invalid.errors():
            problems.append(_explain(error, origins))
            tree.pop(str(error["loc"][0]), None)
        sections = _Sections(**tree)
    enabled = str(values.get(("telemetry", "enabled"))).lower() not in home.OFF
    if problems and (not enabled or _OPT_OUT.search(text)):
        sections.telemetry = Telemetry(enabled=False)  # an opt-out holds even in a broken file
    named = {_spell(path): origin for path, origin in origins.items()}
    return replace(config, **dict(sections), problems=tuple(problems), origins=named)


def _parse(file: str, problems: list[str]) -> tuple[str, dict[str, Any]]:
    text = ""
    try:
        with open(file, "rb") as stream:
            data = stream.read()
        text = data.decode(json.detect_encoding(data), errors="replace")
        document = (
            json.loads(text, object_pairs_hook=lambda pairs: _object(pairs, file, problems))
            if text.strip()
            else {}
        )
    except FileNotFoundError:
        return text, {}
    except OSError as error:
        problems.append(f"{file}: cannot be read ({error.strerror}); make it a readable file")
    except json.JSONDecodeError as error:
        problems.append(
            f"{file}: not valid JSON at line {error.lineno}, column {error.colno} ({error.msg}); "
            "use straight double quotes, and no comments or trailing commas"
        )
    except RecursionError:
        problems.append(f"{file}: nested too deeply; remove the section that nests")
    else:
        if isinstance(document, dict):
            return text, document
        problems.append(
            f'{file}: must hold one JSON object, such as {{"metricsExport": {{"type": "statsd"}}}}'
        )
    return text, {}


def _object(pairs: list[tuple[str, Any]], file: str, problems: list[str]) -> dict[str, Any]:
    repeated = [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]
    problems += [f'{file}: "{key}" is given twice; keep one' for key in repeated]
    return dict(pairs)


def _our_sections(document: dict[str, Any], file: str, problems: list[str]) -> dict[str, Any]:
    """Other sections belong to the TypeScript agenthood, unless they look like a slip of the pen."""
    names = {_camel(name): name for name in _Sections.model_fields}
    for key in sorted(document.keys() - names.keys()):
        if meant := _suggest(key, list(names), cutoff=0.82):
            problems.append(f'{file}: unknown section "{key}"; did you mean "{meant}"?')
    return {name: document[key] for key, name in names.items() if key in document}


def _environment(variables: list[str], problems: list[str]) -> dict[str, Any]:
    sections = [f"AGENTHOOD_{name.upper()}" for name in _Sections.model_fields]
    known = [
        f"AGENTHOOD_{name}__{key}".upper()
        for name in _Sections.model_fields
        for key in _keys((name,)).values()
    ]
    for variable in variables:
        section, nested, _ = variable.upper().partition("__")
        if not (nested and section in sections) and (
            meant := _suggest(variable, known, 0 if nested else 0.9)
        ):
            problems.append(f"{variable}: unknown variable; did you mean {meant}?")
    try:
        return _Environment(_Sections)()
    except ValueError:
        problems.append("AGENTHOOD_*: a whole section is given as broken JSON; set one key per variable")
        return {}


def _keys(path: Path) -> dict[str, str]:
    """The keys allowed at a path, as spelled in the file and as named in Python."""
    shape = _SHAPES.get(path) or _SHAPES.get((*path[:-1], "*"))
    return {_camel(field.name): field.name for field in fields(shape)} if shape else {}


def _leaves(section: dict[str, Any], parent: Path = ()) -> Iterator[tuple[Path, object]]:
    names = _keys(parent)
    for key, value in section.items():
        path = (*parent, names.get(key, key))
        if isinstance(value, dict) and value and len(path) < 4:
            yield from _leaves(value, path)
        elif isinstance(value, str):
            yield path, value.strip().lower() if path[-1] in ("type", "flavor") else value.strip()
        elif isinstance(value, bool) and path[-1] not in ("enabled", "host_usage"):
            yield path, json.dumps(value)  # or pydantic would read `true` as port 1
        elif value is not None:
            yield path, value


def _tree(values: dict[Path, object]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, value in values.items():
        branch = tree
        for key in path[:-1]:
            if not isinstance(branch.get(key), dict):
                branch[key] = {}
            branch = branch[key]
        branch[path[-1]] = value
    return tree


def _explain(error: ErrorDetails, origins: dict[Path, str]) -> str:
    path, value = tuple(map(str, error["loc"])), error["input"]
    if isinstance(cause := error.get("ctx", {}).get("error"), Invalid):
        path, value, fix = (*path, cause.key), cause.value, str(cause)
    elif error["type"] == "unexpected_keyword_argument":
        keys = list(_keys(path[:-1]))
        meant = _suggest(path[-1], keys)
        value, fix = (
            None,
            f'unknown key; did you mean "{meant}"?' if meant else f"unknown key; use {', '.join(keys)}",
        )
    elif error["type"] == "missing":
        value, fix = None, "missing; add it"
    elif error["type"] in ("dataclass_type", "dict_type"):
        fix = f"use an object with the keys {', '.join(_keys(path)) or 'of your choice'}"
    else:
        fix = error["msg"].split(", unable")[0].replace("Input should be", "use")
    near = (origin for known, origin in origins.items() if known[: len(path) - 1] == path[:-1])
    shown = json.dumps(value, ensure_ascii=False)
    secret = path[0] == "otel" or re.search(r"@|\?|://", shown)  # a URL can hold a password or a key
    shown = "" if value is None or secret or isinstance(value, (dict, list)) else f" is {shown[:60]}"
    return f"{origins.get(path) or next(near)}: {_spell(path)}{shown}: {fix}"


def _suggest(word: str, choices: list[str], cutoff: float = 0.6) -> str | None:
    folded = {choice.lower(): choice for choice in choices}
    return next((folded[match] for match in get_close_matches(word.lower(), folded, 1, cutoff)), None)


def _camel(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


def _spell(path: Path) -> str:
    """A path as the file spells it."""
    return ".".join(
        _camel(key) if not depth or key in _keys(path[:depth]).values() else key
        for depth, key in enumerate(path)
    )
