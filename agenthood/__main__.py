"""The `agenthood` command."""

import sys


def main() -> None:
    """Run the command that `sys.argv` names."""
    # A host waits for these two on every dispatch or start, so they run before Typer is imported.
    # Each returns only to leave help and usage errors to the full command line.
    match sys.argv[1:2]:
        case ["hook"]:
            from agenthood.cli.fast_wrappers import start as start_hook

            start_hook(sys.argv[2:])
        case ["serve"]:
            from agenthood.cli.fast_serve import start as start_serve

            start_serve(sys.argv[2:])
        case ["--ready"]:
            from agenthood.cli.ready import answer

            return answer(sys.argv[-1])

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
