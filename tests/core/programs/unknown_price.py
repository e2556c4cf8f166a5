import logging

import agenthood

logging.basicConfig()
for _ in range(2):
    agenthood.record_usage({"model": "nova-9", "usage": {"prompt_tokens": 2500}})
