import sys

import agenthood

usage = {"prompt_tokens": int(sys.argv[1]), "completion_tokens": 1}
agenthood.record_usage({"model": "gpt-4o-mini", "usage": usage})
