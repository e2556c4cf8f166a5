import openai
from google import genai

import agenthood

client, google = openai.OpenAI(), genai.Client()
with agenthood.run("embedding"):
    client.embeddings.create(model="nova", input="hello", encoding_format="float")
    google.models.embed_content(model="nova", contents="one two three")
with agenthood.run("audio"):
    client.audio.transcriptions.create(model="nova", file=("a.wav", b"RIFF"))
    speech = client.audio.speech.create(model="nova", voice="ash", input="hi")
    assert speech.read() == b"\xff\xfb\x90"
with agenthood.run("background"):
    client.responses.create(model="nova", input="hello", background=True)
    for _ in range(3):
        client.responses.retrieve("resp_1")
with agenthood.run("free"):
    client.models.list()
    client.responses.input_tokens.count(model="nova", input="hello")
