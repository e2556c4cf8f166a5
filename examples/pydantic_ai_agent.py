"""An agent on pydantic-ai, over OpenAI's Responses API. It knows nothing of agenthood:

agenthood run forecaster -- python examples/pydantic_ai_agent.py [--stream]
"""

import asyncio
import os
import sys

from pydantic_ai import Agent

agent = Agent(
    f"openai-responses:{os.environ.get('MODEL', 'gpt-5-mini')}", model_settings={"max_tokens": 1024}
)


@agent.tool_plain
def get_weather(city: str) -> str:
    """The weather in a city, now."""
    return f"It is 18 degrees and dry in {city}."


async def main():
    question = "What is the weather in Lisbon?"
    if "--stream" in sys.argv:
        async with agent.run_stream(question) as result:
            print(await result.get_output())
    else:
        print((await agent.run(question)).output)


if __name__ == "__main__":
    asyncio.run(main())
