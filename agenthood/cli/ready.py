"""`agenthood --ready hook|serve`: the check that a wrapper makes before it lets agenthood run a command."""


def answer(verb: str) -> None:
    """Print `ready` once all that `verb` needs to start a command has loaded. If not, the import raises."""
    if verb == "serve":
        import agenthood.cli.fast_serve
        import agenthood.integrations.mcp.stdio
    else:
        import agenthood.cli.fast_wrappers  # noqa: F401
    print("ready")
