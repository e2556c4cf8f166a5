"""`agenthood --ready hook|serve`: the check that a wrapper makes before it lets agenthood run a command."""

from agenthood import system


def answer(verb: str) -> None:
    """Print `ready` once all that `verb` needs to start a command has loaded. If not, the import raises."""
    if verb == "serve":
        import agenthood.cli.fast_serve
        import agenthood.integrations.mcp.stdio
    elif system.CAN_FORK:
        import agenthood.cli.fast_hook
        import agenthood.hosts.hooks.wrapper
    else:
        import agenthood.cli.fast_hook
        import agenthood.hosts.hooks.in_line  # noqa: F401
    print("ready")
