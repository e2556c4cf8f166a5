"""Where config and the ledger live, and the opt-outs that need no file."""

import os
from collections.abc import Callable

FOLDER, LEDGER = ".agenthood", "ledger"
OPT_OUT_VARIABLES = ("AGENTHOOD_TELEMETRY", "AGENT_CONNECTOR_TELEMETRY")
OFF = ("0", "false", "no", "off")


def user_home() -> str:
    """The home for per-user data, wherever the command runs."""
    return os.path.abspath(os.path.expanduser(os.environ.get("AGENTHOOD_HOME") or f"~/{FOLDER}"))


def find_home() -> str:
    """`AGENTHOOD_HOME`, else the nearest `.agenthood` folder upward, else the user's."""
    if not os.environ.get("AGENTHOOD_HOME") and (project := _nearest(FOLDER, os.path.isdir)):
        return os.path.join(project, FOLDER)
    return user_home()


def project_name() -> str:
    """The name of the repository's folder, else of the working directory. Never a path."""
    return os.path.basename(_nearest(".git", os.path.exists) or _working_directory())


def opt_out_variable() -> str | None:
    """The environment variable that switches telemetry off, if one does."""
    return next((name for name in OPT_OUT_VARIABLES if os.environ.get(name, "").strip().lower() in OFF), None)


def _working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:  # deleted under a running process
        return ""


def _nearest(entry: str, found: Callable[[str], bool]) -> str | None:
    folder, child = _working_directory(), ""
    while folder != child:
        if found(os.path.join(folder, entry)):
            return folder
        folder, child = os.path.dirname(folder), folder
    return None
