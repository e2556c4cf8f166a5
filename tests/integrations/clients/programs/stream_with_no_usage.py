"""Behind OPENAI_BASE_URL, LangChain does not ask for a stream's usage."""

from langchain_openai import ChatOpenAI

import agenthood

with agenthood.run("a"):
    list(ChatOpenAI(model="nova").stream("Hi"))
