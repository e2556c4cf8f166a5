from pydantic_ai import Agent

import agenthood


@agenthood.tool(server="jobs")
def poll(job: int) -> str:
    return "pending"


Agent("openai-chat:nova", tools=[poll]).run_sync("Go")
