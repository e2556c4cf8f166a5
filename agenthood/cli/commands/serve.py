"""`agenthood serve`"""

import os
from typing import Annotated, Literal

import typer

CONTEXT = {"allow_interspersed_args": False}  # what follows the server's program is the server's
DEFAULT_PORT = 9465


def command(
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="What reports call this server.")],
    server: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND", help="A stdio server's command.")
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="A streamable HTTP server's address.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="With --url: listen here, not on 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"With --url: listen here, not on {DEFAULT_PORT}. 0 picks one."),
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --url: accept this name as Host or Origin. Repeatable."),
    ] = None,
    host_app: Annotated[
        str, typer.Option(metavar="NAME", help="The host, such as codex, where the client names none.")
    ] = "",
    install_scope: Annotated[
        Literal["user", "project"] | None, typer.Option(help="Where the host's settings list this server.")
    ] = None,
    home: Annotated[str, typer.Option(metavar="DIR", help="Record here, as with AGENTHOOD_HOME.")] = "",
) -> None:
    """Measure any MCP server through a transparent proxy, on stdio or HTTP.

    A server that needs OAuth cannot go behind --url, unless the client sends a token of its own.

    Example: agenthood serve --name git -- uvx mcp-server-git

    Example: agenthood serve --name docs --url http://127.0.0.1:3001/mcp
    """
    from agenthood.integrations.mcp.feed import Options

    if not name.strip() or name.startswith("--"):
        raise typer.BadParameter("give the server a name", param_hint="--name")
    if bool(server) == (url is not None):
        raise typer.BadParameter("give either the server's command after --, or its address with --url")
    options = Options(name, host_app, install_scope or "", home and os.path.abspath(os.path.expanduser(home)))
    if url is not None:
        from agenthood.integrations.mcp import streamable

        streamable.serve(
            options, url, host or "127.0.0.1", DEFAULT_PORT if port is None else port, allow or ()
        )
    elif host or port is not None or allow:
        raise typer.BadParameter("--host, --port and --allow go with --url, not with a command")
    else:
        from agenthood.integrations.mcp import stdio

        stdio.serve(options, server or ())
