import os

import agenthood

for model, charge in (("nova", None), ("prod", None), ("gpt-4o", None), ("gpt-4o", 0.5)):
    agenthood.record_usage({"model": model, "usage": {"prompt_tokens": 1000, "cost": charge}})
os.kill(os.getpid(), 9)
