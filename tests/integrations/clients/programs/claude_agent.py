import asyncio
import contextlib
import json
import os

from claude_agent_sdk import ClaudeAgentOptions, query

import agenthood
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Provider, Raw

provider = Provider()
provider.varies = True
os.environ.update(provider.env)


async def ask(member, *script):
    provider.script += script
    before = len(provider.served)
    async with agenthood.run(member):
        with contextlib.suppress(Exception):
            async for _ in query(prompt="Go", options=ClaudeAgentOptions(model="claude-haiku-4-5")):
                pass
    served = provider.served[before:]
    print(json.dumps([member, len(served), sum(each.fresh + each.cached + each.output for each in served)]))


task = {
    "description": "Look",
    "prompt": "Look",
    "subagent_type": "general-purpose",
    "run_in_background": False,
}
read = Answer(calls=[("toolu_fedcba9876543210", "Read", {"file_path": "absent.txt"})])
asyncio.run(ask("dated", Answer(model="claude-haiku-4-5-20251001")))
asyncio.run(ask("subagent", Answer(calls=[("toolu_0123456789abcdef", "Agent", task)]), read))
asyncio.run(ask("retried", Raw({"error": {"type": "overloaded_error"}}, 529)))
asyncio.run(ask("refused", *[Raw({"error": {"type": "not_found_error"}}, 403)] * 9))
