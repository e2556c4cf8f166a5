"""`agenthood hook` and `agenthood serve … -- COMMAND`, without Typer.

A host waits for them on every dispatch or start. Typer is slow to load, and its errors exit with 2, which
would block the host's action. Each function returns only to leave help or a usage error to Typer.
"""

import gc
import os
import sys
from importlib import import_module

from agenthood import home
from agenthood.hosts.hooks import wrapper

OPTIONS = ("--name", "--host-app", "--install-scope", "--home")
USAGE = "use `agenthood hook [OPTIONS] -- COMMAND`; see `agenthood hook --help`"


def hook(arguments: list[str]) -> None:
    """Run a hook, and end as it does."""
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
            from agenthood.hosts.settings.wrappers import FROM_COMMAND, name_of_command

            name, host, scope, folder = (options.get(each, "") for each in OPTIONS)
            if folder:  # only now, so that the hook's own environment is as it was
                os.environ.update(config.variables_for(folder))
            name = name_of_command(command) if name == FROM_COMMAND else name
            counting.record(dispatch, name, host, scope)
        gc.freeze()  # or the interpreter's exit would search every module for garbage

    try:
        sys.exit(wrapper.run_unmeasured(command) if home.opt_out_variable() else wrapper.run(command, record))
    except OSError as error:
        sys.exit(f"agenthood: cannot run {command[0]}: {error.strerror}")


def serve(arguments: list[str]) -> None:
    """Run a stdio server behind the proxy, and end as it does."""
    options, command, problems = _parse(arguments)
    name = options.get("--name", "")
    if command and name.strip() and not (problems or name.startswith("--") or "--help" in options):
        from agenthood.integrations.mcp import feed, stdio

        stdio.serve(feed.Options(*(options.get(each, "") for each in OPTIONS)), command)


def ready(verb: str) -> None:
    """`agenthood --ready VERB`: print `ready` if all that the verb needs to start a command loads."""
    if verb == "serve":
        import_module("agenthood.integrations.mcp.stdio")
    print("ready", flush=True)
    os._exit(0)  # the host waits for the interpreter's clean-up too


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
