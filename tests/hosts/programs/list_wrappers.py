"""Print the installed wrappers, and the problems with their files, as JSON."""

import json

from agenthood.hosts.settings.install import installed

print(json.dumps(installed()))
