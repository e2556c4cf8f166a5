"""The main job, with no key, server or network: a member reads this repository with real tools.

A UDP listener on loopback stands where the Datadog agent would. The home is a temporary folder.
"""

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
        for path in sorted(REPOSITORY.glob("agenthood/runtime/*.py"))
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
        for command in (["metrics", "--print"], ["status"]):
            print(f"\n$ agenthood {' '.join(command)}", flush=True)
            subprocess.run([sys.executable, "-m", "agenthood", *command], check=True)


if __name__ == "__main__":
    main()
