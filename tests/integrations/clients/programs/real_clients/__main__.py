"""Run the named programs against a mock in this process, each way as a member, and say what it served.

Some clients take ten seconds to import, so one process runs many.
"""

import asyncio
import json
import os
import sys
import traceback
from pathlib import Path

import agenthood
from tests.integrations.clients.programs.real_clients import frameworks, sdks
from tests.integrations.clients.provider import Provider


async def _awaited(way):
    await way()


def main(report, *names):
    provider, served = Provider(), {}
    provider.varies = True
    os.environ.update(provider.env, AWS_ENDPOINT_URL=provider.url)
    loop = asyncio.new_event_loop()
    for name in names:
        for mode, way in (getattr(sdks, name, None) or getattr(frameworks, name))():
            before = len(provider.served)
            try:
                with agenthood.run(f"{name}: {mode}"):
                    way() if mode.startswith("Sync") else loop.run_until_complete(_awaited(way))
                found = [(each.fresh, each.cached, each.output) for each in provider.served[before:]]
            except Exception:
                found = traceback.format_exc()
            served[f"{name}: {mode}"] = found
    Path(report).write_text(json.dumps(served))


main(*sys.argv[1:])
