"""Write a wrapper's words, as an argument list or around a shell line, and read them back."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from agenthood.hosts.registry import Host
from agenthood.hosts.settings import fallback
from agenthood.hosts.settings.locations import Location

# The shell that the host chose runs the line too: bash and zsh name themselves in these variables.
_SAME_SHELL = '"${BASH:-${ZSH_NAME:-sh}}"'
# Gemini pastes these into the line, already quoted. Only a here-document takes any such text as it is.
_PASTED = re.compile(r"\$(?:GEMINI_|CLAUDE_PROJECT_DIR)")
_HERE = "{{ exec {} -c \"$(cat <&3)\" 3<&-; }} 3<<'AGENTHOOD'\n{}\nAGENTHOOD"

_QUOTED = r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)"""
_WORD = rf"""(?:{_QUOTED}|[^\s'"\\;&|<>()]++)++"""
_HEAD = (
    rf"(?P<head>(?:{_WORD} -c {_WORD} )?{_WORD}(?: -E -P -m agenthood)? hook(?: {_WORD})*? --) {_WORD} -c "
)
_HERE_LINE = re.compile(
    rf"(?P<before>)\{{ exec {_HEAD}[^\n]*3<<'AGENTHOOD'\n(?P<line>.*)\nAGENTHOOD(?P<after>.*)", re.DOTALL
)
_QUOTED_LINE = re.compile(
    rf"(?P<before>(?:{_WORD}|[\s;&|<>()])*?){_HEAD}(?P<line>{_WORD})(?P<after>.*)", re.DOTALL
)
_PROGRAM = re.compile(r"(?:^|[/\\])agenthood(?:\.exe)?$")
_BY_HAND = re.compile(r"""(?:^|[\s/\\'"])agenthood(?:\.exe)?['"]?\s+(?:serve|hook)\s""")
_SCRIPT = re.compile(r"(?<![\w.-])[\w.-]+\.(?:sh|bash|zsh|py|[cm]?[jt]s|rb|pl|ps1)(?![\w./-])")


class Launcher(NamedTuple):
    """How a host starts agenthood, and where that records. No `home` means the usual search."""

    program: tuple[str, ...]
    home: str = ""


PORTABLE = Launcher(("agenthood",))


class Wrapper(NamedTuple):
    """The words that `install` put before a command."""

    launcher: Launcher
    size: int  # in words, with the `--`
    added_args: bool
    current: bool  # it falls back to the bare command, in the way that this release writes


def words_for(
    verb: str, name: str, location: Location, launcher: Launcher, adds_args: bool = False
) -> list[str]:
    """`--name` goes last where the entry had no `args`. That is all that uninstalling needs to know."""
    name = name.lstrip("-") or "unnamed"  # or it could be taken for an option
    options = ["--host-app", location.host.value, "--install-scope", location.scope.value]
    options += ["--home", launcher.home] if launcher.home else []
    options = [*options, "--name", name] if adds_args else ["--name", name, *options]
    return [*fallback.words_for(launcher.program, verb), *launcher.program, verb, *options, "--"]


def read_words(words: Sequence[str]) -> Wrapper | None:
    """The wrapper that `words` start with, if `install` wrote it, from whatever location."""
    script = fallback.script_of(words)
    words = words[(start := fallback.SIZE if script else 0) :]
    end = words.index("--") if "--" in words else 0
    verb = next((at for at in range(1, end) if words[at] in ("serve", "hook")), 0)
    if not verb or not _PROGRAM.search(words[verb - 1]):
        return None
    options = words[verb + 1 : end]
    direct = all(word.startswith("-") for word in words[1 : verb - 1])
    if not direct or not {"--host-app", "--install-scope"} <= set(options):
        return None
    home = dict(pairwise(options)).get("--home", "")
    current = script == fallback.words_for(words[:verb], words[verb])[-1]
    return Wrapper(Launcher(tuple(words[:verb]), home), start + end + 1, options[-2] == "--name", current)


def runs_agenthood(command: str) -> bool:
    """Whether a command has `agenthood serve` or `agenthood hook` in it, whoever put it there."""
    return bool(_BY_HAND.search(command))


def wrap_line(line: str, words: Sequence[str], location: Location) -> str:
    """The line inside the wrapper. The kind of shell that ran the line runs the fallback too."""
    quote = _double_quote if location.path.endswith(".toml") else shlex.quote  # a TOML literal can hold no '
    shell = "bash" if location.host is Host.GEMINI else _SAME_SHELL
    head = " ".join([shell, *map(quote, words[1:]), shell])
    if location.host is Host.GEMINI and _PASTED.search(line):
        return _HERE.format(head, line)
    return f"{head} -c {quote(line)}"


def read_line(line: str) -> tuple[Wrapper, str] | None:
    """A line's wrapper, and the line without it. What the user has put around it since stays."""
    if not runs_agenthood(line) or not (match := _HERE_LINE.match(line) or _QUOTED_LINE.match(line)):
        return None
    wrapper = read_words([_unquote(word[0]) for word in re.finditer(_WORD, match["head"], re.DOTALL)])
    inner = match["line"] if match.re is _HERE_LINE else _unquote(match["line"])
    return (wrapper, match["before"] + inner + match["after"]) if wrapper else None


def hook_name(command: str) -> str:
    """The name of the first script in a hook's command, else of its first program. Never a path."""
    if script := _SCRIPT.search(command):
        return script[0]
    words = (_unquote(word[0]) for word in re.finditer(_WORD, command, re.DOTALL))
    program = next((word for word in words if "=" not in word), "")
    name = re.search(r"\w[\w.-]*$", program)
    return name[0] if name else "hook"


def _double_quote(word: str) -> str:
    return word if shlex.quote(word) == word else '"' + re.sub(r'(["$`\\])', r"\\\1", word) + '"'


def _unquote(word: str) -> str:
    """`shlex` would leave the backslash before a `$` in double quotes."""

    def content(match: re.Match[str]) -> str:
        return match[1] or match[3] or re.sub(r'\\(["$`\\])', r"\1", match[2] or "")

    return re.sub(_QUOTED, content, word, flags=re.DOTALL)
