from pydantic_ai import Agent, ModelRetry


def get_weather(city: str) -> str:
    """The weather."""
    if city == "Atlantis":
        raise ModelRetry("SECRET")
    return f"It is 18 degrees and dry in {city}."


print(Agent("openai-chat:nova", tools=[get_weather]).run_sync("Weather?").output)
