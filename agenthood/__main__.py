"""The `agenthood` command."""

import sys


def main() -> None:
    """Run the command that `sys.argv` names."""
    if sys.argv[1:2] in (["hook"], ["serve"], ["--ready"]):  # a host waits for these, so they skip Typer
        from agenthood.cli import fast_wrappers

        if sys.argv[1] == "--ready":
            return fast_wrappers.ready(sys.argv[-1])
        (fast_wrappers.hook if sys.argv[1] == "hook" else fast_wrappers.serve)(sys.argv[2:])

    import atexit
    import gc

    # Imports make most of a command's objects, and searching them for garbage takes a sixth of its time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)

    if sys.argv[1:2] in (["usage"], ["explain"], ["leaderboard"]):
        gc.disable()  # these end soon, and make next to no cycles

    if sys.argv[1:] == ["usage", "statusline"]:  # a host waits for this too, after every message
        from agenthood.cli.fast_statusline import print_line

        return print_line()

    from agenthood.cli.app import run

    return run(sys.argv[1:])


if __name__ == "__main__":
    main()
