"""`make resolves`: the package installs beside each current peer and framework, and downgrades nothing."""

import subprocess
import sys

from packaging.version import Version

from tests.support.sandbox import ROOT

NEIGHBOURS = ("google-adk", "openlit", "traceloop-sdk", "logfire", "crewai", "litellm", "ddtrace")


def resolve(requirement, *more):
    """The version of each package that an install would bring."""
    options = ["--quiet", "--no-annotate", "--no-header", "--python", sys.executable]
    command = [sys.executable, "-m", "uv", "pip", "compile", *options, "-", *more]
    pins = subprocess.run(command, input=requirement, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {name: Version(version) for name, version in (pin.split("==") for pin in pins.split())}


def main():
    failed = False
    for name in NEIGHBOURS:
        alone, together = resolve(name), resolve(name, str(ROOT / "pyproject.toml"))
        assert "genai-prices" in together
        older = [
            f"{each} {alone[each]} to {now}" for each, now in together.items() if now < alone.get(each, now)
        ]
        print(f"{name} {alone[name]}:", f"downgrades {', '.join(older)}" if older else "ok", flush=True)
        failed |= bool(older)
    return failed


if __name__ == "__main__":
    sys.exit(main())
