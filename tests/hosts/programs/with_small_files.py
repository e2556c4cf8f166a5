"""The `agenthood` command, unable to write more than 100 bytes to a file."""

import resource

from agenthood.__main__ import main

resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
main()
