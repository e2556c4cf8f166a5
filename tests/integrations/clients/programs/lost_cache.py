import anthropic

tools = [{"name": name, "input_schema": {}} for name in ("poll", "idle")]
image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBOR"}}
history = [{"role": "user", "content": [{"type": "text", "text": "hello"}, image]}]


def step(system, then):
    reply = anthropic.Anthropic().messages.create(
        model="nova", max_tokens=9, system=system, tools=tools, messages=history
    )
    history.append({"role": "assistant", "content": reply.content})
    history.append({"role": "user", "content": then(reply)})


step(
    "Be brief",
    lambda reply: [
        {"type": "tool_result", "tool_use_id": reply.content[1].id, "content": "no", "is_error": True}
    ],
)
step("Be brief", lambda reply: "thanks")
step("Be briefer", str)
