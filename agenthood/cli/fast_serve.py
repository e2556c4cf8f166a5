"""`agenthood serve … -- COMMAND…` without Typer, since the host waits for its servers to start."""

_FIELDS = {"--name": "name", "--host-app": "host_app", "--install-scope": "install_scope", "--home": "home"}


def start(arguments: list[str]) -> None:
    """Returns for anything but a plain stdio command line."""
    values: dict[str, str] = {}
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            break
        option, joined, value = word.partition("=")
        if option not in _FIELDS:
            return
        values[_FIELDS[option]] = value if joined else next(rest, "")
    command = list(rest)
    if (
        command
        and values.get("name", "").strip()
        and values.get("install_scope", "user") in ("user", "project")
    ):
        from agenthood.integrations.mcp import feed, stdio

        stdio.serve(feed.Options(**values), command)
