from concurrent.futures import ThreadPoolExecutor

from google import genai

import agenthood

client = genai.Client()


def get_weather(city: str) -> str:
    return "18 degrees"


def ask(number):
    with agenthood.run(f"m{number}"):
        client.chats.create(model="nova", config={"tools": [get_weather]}).send_message("hello")


with ThreadPoolExecutor(8) as pool:
    list(pool.map(ask, range(24)))
