import openai
from question import ASK

raw = openai.OpenAI().chat.completions.with_raw_response.create(
    **ASK, stream=True, stream_options={"include_usage": True}
)
stream = raw.parse()
assert type(stream) is openai.Stream and raw.headers["x-marker"] == "here"
assert "".join(c.delta.content or "" for chunk in stream for c in chunk.choices) == "It is dry."
assert stream.response.is_closed
assert stream.response.elapsed
