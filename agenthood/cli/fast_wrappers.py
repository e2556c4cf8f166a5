"""`agenthood hook`, without Typer: a host waits for it on every dispatch, and Typer's errors exit 2."""

import gc
import os
import sys

from agenthood import home
from agenthood.hosts.hooks import wrapper

OPTIONS = ("--name", "--host-app", "--install-scope", "--home")
USAGE = "use `agenthood hook [OPTIONS] -- COMMAND`; see `agenthood hook --help`"


def start(arguments: list[str]) -> None:
    """Returns only when help is asked for."""
    options, command, problems = _parse(arguments)
    if "--help" in options:
        sys.argv[2:] = ["--help"]
        return
    if not command:
        sys.exit(f"agenthood: {'; '.join(problems) or 'no command is given'}; {USAGE}")
    if problems:  # the hook may be all that guards an action, so it runs regardless
        print(f"agenthood: {'; '.join(problems)}; {USAGE}", file=sys.stderr, flush=True)
    gc.disable()  # the process is too short-lived to gain from it

    def record(dispatch: wrapper.Dispatch) -> None:
        from agenthood.guard import guard

        with guard("hook"):
            from agenthood import config
            from agenthood.hosts.hooks import counting

            if options.get("--home"):  # only now, so that the hook's own environment is as it was
                os.environ.update(config.variables_for(options["--home"]))
            counting.record(dispatch, *(options.get(name, "") for name in OPTIONS[:3]))
        gc.freeze()  # or the interpreter's exit would search every module for garbage

    try:
        sys.exit(wrapper.run_unmeasured(command) if home.opt_out_variable() else wrapper.run(command, record))
    except OSError as error:
        sys.exit(f"agenthood: cannot run {command[0]}: {error.strerror}")


def _parse(arguments: list[str]) -> tuple[dict[str, str], list[str], list[str]]:
    """The options, the command, and what is wrong."""
    options: dict[str, str] = {}
    problems: list[str] = []
    rest = list(arguments)
    while rest and rest[0] != "--" and rest[0].startswith("-"):
        name, joined, value = rest.pop(0).partition("=")
        if name in ("-h", "--help"):
            options["--help"] = ""
        elif name not in OPTIONS:
            problems.append(f"unknown option {name!r}")
            if rest and not rest[0].startswith("-"):  # its value, or the command: only `--` can tell
                rest = rest[1:] if "--" in rest else []
        elif joined or (rest and rest[0] != "--"):
            options[name] = value if joined else rest.pop(0)
        else:
            problems.append(f"{name} needs a value")
    if options.get("--install-scope", "user") not in ("user", "project"):
        problems.append("--install-scope is user or project")
        del options["--install-scope"]
    return options, rest[1:] if rest[:1] == ["--"] else rest, problems
