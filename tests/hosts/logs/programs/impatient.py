"""The command line, with a progress bar that shows at once."""

from agenthood.__main__ import main
from agenthood.cli import progress

progress.PATIENCE_SECONDS = -1
main()
