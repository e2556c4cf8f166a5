"""Providers' own SDKs, on APIs that no route lists, and on some that make no model work."""

import anthropic
import openai

import agenthood

ours, theirs = openai.OpenAI(), anthropic.Anthropic()
said = [{"role": "user", "content": "Hi"}]
event = {"type": "user.message", "content": [{"type": "text", "text": "Hi"}]}
with agenthood.run("decisions"):
    ours.decisions.with_raw_response.create(model="nova", input="Hi", questions=[])
with agenthood.run("sessions"):
    ours.beta.agents.sessions.events.with_raw_response.create("sess_1", events=[event])
with agenthood.run("managed"):
    theirs.beta.sessions.events.with_raw_response.send("sesn_1", events=[event])
with agenthood.run("free"):
    theirs.messages.with_raw_response.count_tokens(model="nova", messages=said)
    ours.moderations.with_raw_response.create(model="omni-moderation-latest", input="Hi")
    ours.responses.input_tokens.with_raw_response.count(model="nova", input="Hi")
