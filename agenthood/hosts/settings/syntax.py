"""JSON with comments, and TOML: enough of their grammar to find a value's position in the text."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from agenthood.errors import AgenthoodError

EDITABLE = "command|args|bash|linux|osx"
_BASIC = r'"(?:[^"\\\n]++|\\.)*+"'
_JSON_COMMENT = r"//[^\r\n]*+|/\*.*?\*/"
_TOML_STRING = rf'"""(?:[^"\\]++|\\.|"(?!""))*+"{{3,5}}|{_BASIC}|' + r"'''.*?'{3,5}|'[^'\n]*+'"
_QUOTES = re.compile(r"""("{3}|'{3})(?:\r?\n)?|["']""")
# One character of a string with escapes, after any line-ending backslashes. The last match is the tail.
_SPELLING = re.compile(
    r"(?:\\[ \t\r]*\n\s*)*+(?:\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u.{4}|\\U.{8}|\\x..|\\?.|\Z)", re.DOTALL
)


class Unusable(AgenthoodError):
    """A file that cannot be read or safely changed. The message leaves out its name and content."""


class Syntax:
    """A format's parser, and the patterns that find strings, comments and members in its text."""

    def __init__(self, name: str, load: Callable[[str], Any], string: str, comment: str, key: str) -> None:
        self.name, self._load = name, load
        gap = rf"(?:\s++|{comment})*+"
        self.gap = re.compile(gap, re.DOTALL)
        self.comment = re.compile(rf"{string}|({comment})", re.DOTALL)
        self.element = re.compile(rf"{gap}({string}){gap},?{gap}", re.DOTALL)
        member = rf"{key}{gap}[:=]{gap}(?P<value>{string}|\[)"
        self.members = re.compile(rf"{member}|{string}|{comment}", re.DOTALL)

    def parse(self, text: str) -> dict[str, Any]:
        """The object that the text holds."""
        try:
            data = self._load(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise Unusable(f"it is not valid {self.name}: {error}") from None
        if not isinstance(data, dict):
            raise Unusable("it does not hold a JSON object")
        return data


def respell(token: str, old: str, new: str) -> str:
    """The string `token`, which means `old`, changed to mean `new` with its own quotes and escapes.

    Wrapping only adds characters and unwrapping only takes them away. Handing out each character's
    spellings from the end therefore brings the first token back.
    """
    quotes = _QUOTES.match(token)
    assert quotes
    closing = quotes[1] or quotes[0]
    if closing[0] == "'":  # a TOML literal has no escapes
        return quotes[0] + new + closing
    units = _SPELLING.findall(token[quotes.end() : -len(closing)])
    spellings = defaultdict(list)
    for character, unit in zip(old, units, strict=False):
        spellings[character].append(unit)
    backwards = [spellings[each].pop() if spellings[each] else quoted(each)[1:-1] for each in reversed(new)]
    return "".join([quotes[0], *reversed(backwards), *units[len(old) :], closing])


def quoted(value: str) -> str:
    """As both formats write a string."""
    return json.dumps(value, ensure_ascii=False)


def _json(*, trailing_commas: bool) -> Syntax:
    comma = rf"|,(?=(?:\s++|{_JSON_COMMENT})*+[\]}}])" if trailing_commas else ""
    extras = re.compile(rf"({_BASIC})|{_JSON_COMMENT}{comma}", re.DOTALL)

    def load(text: str) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError:  # blanks keep an error's line and column true
            plain = extras.sub(lambda match: match[1] or re.sub(r".", " ", match[0]), text)
            return json.loads(plain) if plain.strip() else {}

    return Syntax("JSON", load, _BASIC, _JSON_COMMENT, f'"(?P<key>{EDITABLE})"')


def _load_toml(text: str) -> Any:
    import tomlkit  # Codex reads TOML 1.1, and tomllib does not
    from tomlkit.exceptions import TOMLKitError

    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise ValueError(error) from None


JSON = _json(trailing_commas=False)
JSONC = _json(trailing_commas=True)
TOML = Syntax(
    "TOML",
    _load_toml,
    _TOML_STRING,
    r"#[^\r\n]*+",
    rf"""(?<![\w-])(?:(?:[\w-]++|{_TOML_STRING})[ \t]*\.[ \t]*)*(?P<q>["']?)(?P<key>{EDITABLE})(?P=q)""",
)
