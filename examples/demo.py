"""The main job, with no key, server or network: a member reads this repository with real tools.

Then a scripted agent talks to a made-up model, and `explain` says where its made-up bill went.
A UDP listener on loopback stands where the Datadog agent would. The home is a temporary folder.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import agenthood

REPOSITORY = Path(__file__).resolve().parents[1]


@agenthood.tool
def search(text: str) -> list[dict[str, object]]:
    return [
        {"file": path.relative_to(REPOSITORY).as_posix(), "line": number, "text": line.strip()}
        for path in sorted(REPOSITORY.glob("agenthood/core/*.py"))
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if text in line
    ]


@agenthood.tool
def read_file(name: str) -> str:
    return (REPOSITORY / name).read_text(encoding="utf-8")


@agenthood.member("the-reviewer")
def review(text: str) -> None:
    files = sorted({str(hit["file"]) for hit in search(text)})
    lines = sum(read_file(name).count("\n") for name in files)
    print(f"the-reviewer found {text!r} in {len(files)} files and read their {lines} lines")


@agenthood.member("the-scribe")
def transcribe(name: str) -> None:
    read_file(name)


def agenthood_command(*arguments: str, quietly: bool = False) -> str:
    """Run a command, and show it with its output, or else return that."""
    if not quietly:
        print(f"\n$ agenthood {' '.join(arguments)}", flush=True)
    command, output = [sys.executable, "-m", "agenthood", *arguments], subprocess.PIPE if quietly else None
    return subprocess.run(command, check=True, stdout=output, text=True).stdout


def main() -> None:
    with tempfile.TemporaryDirectory() as home, socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(0.3)
        for name in [name for name in os.environ if name.startswith(("AGENT", "DD_", "OTEL_"))]:
            del os.environ[name]
        os.environ["AGENTHOOD_HOME"] = home
        os.environ["AGENTHOOD_METRICS_EXPORT__TYPE"] = "statsd"
        os.environ["AGENTHOOD_METRICS_EXPORT__PORT"] = str(listener.getsockname()[1])

        review("finally:")
        try:
            transcribe("no-such-file.md")
        except FileNotFoundError:
            print("the-scribe failed: its file does not exist")
        agenthood.flush()

        print("\nDatagrams that arrived:")
        with suppress(TimeoutError):
            while True:
                print(" ", listener.recv(2048).decode().strip())
        print("\nSome of `agenthood metrics --print`:")
        for line in agenthood_command("metrics", "--print", quietly=True).splitlines():
            if line.startswith("agenthood_") and "duration" not in line:
                print(" ", line)
        agenthood_command("status")

        print("\nThe rest is made-up: a scripted agent with no telemetry code, and a mock model on loopback.")
        print("Nothing is spent. The mock counts tokens, and they are priced at a real model's list price.")
        agent = str(REPOSITORY / "examples" / "made_up_agent.py")
        agenthood_command("run", "support", "--", sys.executable, agent, quietly=True)
        runs = agenthood_command("runs", "--where", "member=support", "--json", quietly=True)
        agenthood_command("explain", json.loads(runs)["rows"][0]["id"])


if __name__ == "__main__":
    main()
