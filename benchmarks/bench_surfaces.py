"""`footprint`, the surface board, `install` and `uninstall`, each as a whole process."""

import json
import sysconfig
from itertools import cycle
from pathlib import Path

from agenthood.records import now_ms
from benchmarks.harness import AGENTHOOD, sandbox, timed
from tests.hosts.samples import CODEX, HOOKS, markdown, pretty, write
from tests.support import ledgers

BOARD = ("telemetry", "leaderboard", "--by", "surface")


def best_of_three(name, box, *commands):
    """The commands run in turn, so one can undo the other."""
    rounds = [[timed(box, *AGENTHOOD, *command) for command in commands] for _ in range(3)]
    for command, timings in zip(commands, zip(*rounds, strict=True), strict=True):
        yield min(timings).figure(f"{'surface board' if command == BOARD else command[0]}, {name}")


def texts():
    """The standard library's source, in pieces of 5 KB."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    whole = "".join(path.read_text(encoding="utf-8") for path in files)
    return cycle(whole[start : start + 5000] for start in range(0, len(whole), 5000))


def extensions(count):
    pieces, files = texts(), {}
    for at in range(count):
        about = f"Use when: task {at} comes up, and the user asks for it by name"
        for path in (f"skills/s{at}/SKILL.md", f"commands/c{at}.md", f"agents/a{at}.md"):
            files[f".claude/{path}"] = markdown(next(pieces), name=f"n{at}", description=about, model="opus")
        files.update({f".claude/skills/s{at}/notes/{part}.md": next(pieces) for part in range(3)})
    return files


def settings(servers, projects):
    entries = {f"s{at}": {"command": "npx", "args": ["-y", f"server-{at}"]} for at in range(servers)}
    tables = "".join(f'\n[mcp_servers.s{at}]\ncommand = "uvx"\nargs = ["a"]\n' for at in range(servers))
    pieces = texts()
    history = {
        f"/w/{at}": {"history": [{"display": line} for line in next(pieces).splitlines()]}
        for at in range(projects)
    }
    return {
        ".claude.json": json.dumps({"mcpServers": entries, "projects": history}, indent=2),
        ".claude/settings.json": pretty(hooks={"PreToolUse": HOOKS["PreToolUse"] * servers}),
        ".codex/config.toml": CODEX + tables,
    }


def record(box, count):
    now = now_ms()
    ledgers.store(
        box.home, (ledgers.call(now - at * 9000, f"t{at % 50}", server=f"s{at % 5}") for at in range(count))
    )


def installed_hook():
    """A hook's line as `install` writes it."""
    with sandbox() as box:
        path = box.user / ".claude/settings.json"
        write(box.user, {path: pretty(hooks={"Stop": [{"hooks": [{"command": "true"}]}]})})
        box.cli("install", "--yes")
        line = json.loads(path.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
        yield min(timed(box, "sh", "-c", line) for _ in range(10)).figure("a wrapped hook, as installed")


def measure():
    yield from installed_hook()
    for count, calls in ((1, 100), (30, 20_000), (300, 100_000)):
        with sandbox() as box:
            write(box.work, extensions(count))
            record(box, calls)
            yield from best_of_three(f"{count * 3} extensions, {count * 30:,} KB", box, ("footprint",))
            yield from best_of_three(f"{count * 3} extensions, {calls:,} calls", box, BOARD)
    with sandbox() as box:
        pieces = texts()
        write(
            box.work, {"SKILL.md": "Huge", **{f"d{at % 99}/{at}.txt": next(pieces) for at in range(20_000)}}
        )
        yield from best_of_three("one skill of 20,000 files, 100 MB", box, ("footprint", "."))
    for servers, projects in ((1, 1), (15, 100), (150, 1000)):
        with sandbox() as box:
            write(box.user, files := settings(servers, projects))
            name = f"{servers * 3 + 3} entries, {sum(map(len, files.values())) // 1000:,} KB of settings"
            yield from best_of_three(name, box, ("install", "--yes"), ("uninstall", "--yes"))
