import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def get_weather(city: str) -> str:
    """The weather."""
    if city == "Atlantis":
        raise ValueError("SECRET")
    return f"It is 18 degrees and dry in {city}."


model = ChatOpenAI(model="nova", streaming="--stream" in sys.argv, stream_usage=True)
agent = create_agent(model, [get_weather])
print(agent.invoke({"messages": "Weather in Lisbon?"})["messages"][-1].content)
