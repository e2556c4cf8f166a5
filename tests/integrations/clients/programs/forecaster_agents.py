import asyncio
import sys

from agents import Agent, Runner, function_tool


def get_weather(city: str) -> str:
    """The weather."""
    if city == "Atlantis":
        raise ValueError("SECRET")
    return f"It is 18 degrees and dry in {city}."


agent = Agent(name="forecaster", model="nova", tools=[function_tool(get_weather)])


async def main():
    if "--stream" not in sys.argv:
        return await Runner.run(agent, "Weather in Lisbon?")
    result = Runner.run_streamed(agent, "Weather in Lisbon?")
    async for _ in result.stream_events():
        pass
    return result


print(asyncio.run(main()).final_output)
