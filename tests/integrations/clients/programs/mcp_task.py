import asyncio

from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp_target import stdio


async def main():
    async with stdio_client(StdioServerParameters(**stdio)) as pipes, ClientSession(*pipes) as session:
        await session.initialize()
        made = await session.experimental.call_tool_as_task("simulate-research-query", {"topic": "owls"})
        result = await session.experimental.get_task_result(made.task.taskId, types.CallToolResult)
        print(len(result.content[0].text.encode()))


asyncio.run(main())
