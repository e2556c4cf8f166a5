"""One module per command. Each has a `command` function, or an `app` of subcommands."""
