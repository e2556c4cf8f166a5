"""Split a Markdown file into frontmatter and body. People write frontmatter that YAML rejects."""

import re
import textwrap
from contextlib import suppress

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

MAX_YAML = 2**16
_BLOCK = re.compile(r"\s*+---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_ANY_KEY = re.compile(r"""^[ \t]*["']?[\w-]+["']?[ \t]*:""", re.MULTILINE)
# Only these end a value, since a description often runs on with lines such as `user: "..."`.
_KNOWN_KEY = re.compile(
    r"^(name|description|model|tools|color|license|version|author|tags|metadata|compatibility|mode|agent|"
    r"context|skills|hooks|memory|effort|paths|handoffs|[a-z]+(?:[-_][a-z]+|[A-Z][a-z]+)+)[ \t]*:",
    re.MULTILINE,
)


def split(text: str) -> tuple[dict[str, str], str]:
    """The fields and the body. A field's value is its text as written, even `no`, `1.10` or `[file]`."""
    block = _BLOCK.match(text)
    # Prose between two rules is no frontmatter.
    if not block or (block[1].strip() and not _ANY_KEY.search(block[1])):
        return {}, text.strip()
    source = textwrap.dedent(block[1])
    fields = _as_yaml(source)
    if fields is None:
        pieces = _KNOWN_KEY.split(source)
        fields = {key: _value(rest) for key, rest in zip(pieces[1::2], pieces[2::2], strict=True)}
    return fields, text[block.end() :].strip()


def _value(source: str) -> str:
    return (_as_yaml(f"value: {source}") or {"value": source.strip()})["value"] if source.strip() else ""


def _as_yaml(source: str) -> dict[str, str] | None:
    """The fields, or None if they are not YAML. No objects are built, so aliases cannot use up memory."""
    with suppress(YAMLError, RecursionError):
        root = YAML(typ="base", pure=True).compose(source) if len(source) <= MAX_YAML else None
        if isinstance(root, MappingNode):
            return {_text(key, source): _text(value, source) for key, value in root.value}
    return None


def _text(node: Node, source: str) -> str:
    if isinstance(node, ScalarNode):
        return str(node.value).strip()
    return source[node.start_mark.index : node.end_mark.index].strip()
