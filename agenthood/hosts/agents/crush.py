"""Crush, whose database has the token counts of a session's last request only."""

import os

from agenthood.hosts.paths import data_home, local_application_data


def note(named: bool) -> str | None:
    """Say that it is left out, if it is in use here."""
    if any(os.path.exists(f"{folder}/crush") for folder in (data_home(), local_application_data())):
        return "left out crush: it logs no token counts but those of a session's last request"
    return None
