"""Which requests are model calls, whose they are, and what they say."""

import json
import random
import re

import pytest
from genai_prices.data_snapshot import get_snapshot

from agenthood.formats.providers import model_name, provider_of
from agenthood.formats.routes import route
from agenthood.measure.payloads import measure
from tests.formats.samples import ASK, FORMATS, GEMINI, MESSAGES, RESPONSES, request
from tests.formats.test_replies import spoiled

ARN = "arn:aws:bedrock:us-east-1:123456789012"


@pytest.mark.parametrize(
    ("address", "body", "expected"),
    [
        ("https://eu.api.openai.com/v1/chat/completions", ASK, "chat openai nova"),
        ("https://bedrock-mantle.us-east-1.api.aws/v1/responses", ASK, "chat aws nova"),
        (
            "https://a.openai.azure.com/openai/deployments/mine/chat/completions?api-version=1",
            ASK,
            "chat azure mine",
        ),
        (
            "http://127.0.0.1:8080/v1/completions",
            {"model": "/home/ann/m.gguf", "prompt": "x"},
            "chat localhost m.gguf",
        ),
        ("http://openai:4000/embeddings", ASK, "embeddings openai:4000 nova"),
        (f"http://127.0.0.1/model/{ARN}:inference-profile%2Fus.a.b/converse-stream", ASK, "chat aws us.a.b"),
        (
            "http://b/model/amazon.titan-embed-text-v1/invoke",
            {"inputText": "x"},
            "embeddings aws amazon.titan-embed-text-v1",
        ),
        (GEMINI, {"contents": []}, "chat google gemini-2.5-flash"),
        (
            "https://x.googleapis.com/v1/publishers/google/models/imagen-4:predict",
            {"instances": []},
            "media google imagen-4",
        ),
        ("http://gpu.example/api/generate", {"model": "qwen3:8b", "prompt": "x"}, "chat ollama qwen3:8b"),
        (
            "https://api.jina.example/v1/rerank",
            {"model": "r", "query": "", "documents": []},
            "media api.jina.example r",
        ),
    ],
)
def test_model_calls_are_recognised(address, body, expected):
    found = request(address, body)
    assert f"{found.route.kind} {found.route.provider} {found.model}" == expected


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/v1/messages", b'{"to": "ann", "text": "hi"}'),
        ("POST", "/v1/messages", b'{"model": "Corolla", "messages": [{"text": "for sale"}]}'),
        ("POST", "/v1/messages", b'{"model": 3, "messages": []}'),
        ("POST", "/v1/messages", b"To=ann&Body=hi"),
        ("POST", "/v1/messages", None),
        ("GET", "/v1/messages", None),
        ("POST", "/v1/messages/count_tokens", json.dumps(ASK).encode()),
        ("POST", "/v1/publishers/anthropic/models/count-tokens:rawPredict", json.dumps(ASK).encode()),
        ("POST", "/survey/responses", b'{"model": "Corolla", "prompt": "Why?"}'),
        ("GET", "/survey/responses/17", None),
        ("POST", "/tasks/completions", b"[]"),
        ("POST", "/v1/models/resnet:predict", b'{"instances": []}'),
        ("POST", "/api/chat", b'{"text": "hi"}'),
    ],
)
def test_other_traffic_is_no_model_call(method, path, body):
    found = route(method, f"https://example.com{path}")
    assert found is None or found.request(body) is None


def test_an_upload_names_its_model():
    part = b'--b\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
    body = part % (b"file", b"\0" * 10**6) + part % (b"model", b"whisper-1") + b"--b--\r\n"
    found = route("POST", "https://api.openai.com/v1/audio/transcriptions")
    assert (found.request(body).model, found.request(None).model) == ("whisper-1", "")


def test_every_provider_of_the_price_list_is_known_by_its_address():
    hosts = """
        api.anthropic.com api.arcee.ai api.avian.io bedrock-runtime.eu-west-1.amazonaws.com
        a.openai.azure.com inference.baseten.co api.cerebras.ai api.cloudflare.com/client/v4/accounts/a/ai
        api.cohere.com api.cursor.com a.cloud.databricks.com/serving-endpoints api.deepseek.com
        api.doubleword.ai api.elevenlabs.io api.fireworks.ai api.githubcopilot.com aiplatform.googleapis.com
        api.groq.com api.meta.ai api.minimax.io api.mistral.ai a.modal.run api.moonshot.ai api.novita.ai
        api.openai.com openrouter.ai oai.endpoints.kepler.ai.cloud.ovh.net api.perplexity.ai
        api.quicksilverpro.io api.together.xyz api.typesafe.ai api.voyageai.com api.x.ai api.z.ai
        open.bigmodel.cn
    """
    for provider in get_snapshot().providers:
        routed = f"router.huggingface.co/{provider.id.partition('_')[2]}"
        urls = [f"https://{host}/" for host in (*hosts.split(), routed)]
        names = {provider_of(url) for url in urls if re.match(provider.api_pattern, url)}
        assert names == {provider.id.removesuffix("-decisions")}
    assert provider_of("https://api.openai.com.example.org/") == "api.openai.com.example.org"


@pytest.mark.parametrize(
    ("sent", "recorded"),
    [
        (f"{ARN}:application-inference-profile/a1b2", "application-inference-profile/a1b2"),
        ("arn:aws:bedrock:us-east-1::foundation-model/amazon.nova-pro-v1:0", "amazon.nova-pro-v1:0"),
        ("projects/my-project/locations/us/publishers/google/models/gemini-2.5-pro", "gemini-2.5-pro"),
        ("projects/123/locations/us/endpoints/456", "endpoints/456"),
        ("C:\\Users\\Ann Lee\\my model.gguf", "my_model.gguf"),
        ("ann/private/weights.safetensors", "weights.safetensors"),
        ("/data/ann/qwen/", "qwen"),
        ("@cf/meta/llama-3-8b", "@cf/meta/llama-3-8b"),
        ("claude-opus-4-6[1m]", "claude-opus-4-6[1m]"),
        ("claude-sonnet-4@20250514", "claude-sonnet-4@20250514"),
        ("Summarise this customer's letter", "unknown"),
        ("Summarise https://example.test/doc for patient Example", "unknown"),
        ("Summarise https://example.test/patient-example", "unknown"),
        ("/explain the chart of patient Example", "unknown"),
        ("Is A/B testing right for patient Example", "unknown"),
        (r"Read C:\notes\a.txt about patient Example", "unknown"),
        ("/Users/ann/My Models/llama-3", "llama-3"),
        (r"C:\My Models\Llama 3.gguf", "Llama_3.gguf"),
        ("ann@example.com", "unknown"),
        ("sk-" + "a1" * 20, "unknown"),
        ("x" * 500, "unknown"),
    ],
)
def test_a_models_name_has_no_path_account_or_content(sent, recorded):
    assert model_name(sent) == recorded


SCHEMA, SENT = {"name": "weather", "description": "d"}, {"city": "Oslo"}
FUNCTION = {"name": "weather", "arguments": json.dumps(SENT)}
CHAT_REQUEST = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Oslo?"}]},
        {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": FUNCTION}]},
        {"role": "tool", "tool_call_id": "c", "content": '{"error":"closed"}'},
    ],
    "tools": [{"type": "function", "function": SCHEMA}],
}
MESSAGES_REQUEST = {
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        {"role": "user", "content": "Oslo?"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "weather", "input": SENT}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c", "content": "x", "is_error": True}],
        },
    ],
    "tools": [SCHEMA],
}
CONVERSE_REQUEST = {
    "system": [{"text": "Be brief."}],
    "messages": [
        {"role": "user", "content": [{"text": "Oslo?"}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "weather", "input": SENT}}]},
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "c", "content": [{"json": {}}], "status": "error"}}],
        },
    ],
    "toolConfig": {"tools": [{"toolSpec": {**SCHEMA, "inputSchema": {"json": {}}}}]},
}
REQUESTS = [
    *((FORMATS[name][0], CHAT_REQUEST) for name in ("chat", "cohere", "ollama", "invoke")),
    *((FORMATS[name][0], MESSAGES_REQUEST) for name in ("messages", "invoke", "vertex")),
    *((FORMATS[name][0], CONVERSE_REQUEST) for name in ("converse", "invoke")),
    (
        RESPONSES,
        {
            "instructions": "Be brief.",
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "Oslo?"}]},
                {"type": "function_call", "call_id": "c", **FUNCTION},
                {
                    "type": "function_call_output",
                    "call_id": "c",
                    "output": "An error occurred while running the tool",
                },
            ],
            "tools": [{"type": "function", **SCHEMA}],
        },
    ),
    (
        GEMINI,
        {
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [
                {"role": "user", "parts": [{"text": "Oslo?"}]},
                {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "weather", "args": SENT}}]},
                {
                    "role": "user",
                    "parts": [{"functionResponse": {"id": "c", "response": {"error": "closed"}}}],
                },
            ],
            "tools": [{"functionDeclarations": [SCHEMA]}],
        },
    ),
    (
        FORMATS["interactions"][0],
        {
            "system_instruction": "Be brief.",
            "input": [
                {"type": "user_input", "content": [{"type": "text", "text": "Oslo?"}]},
                {"type": "function_call", "id": "c", "name": "weather", "arguments": SENT},
                {"type": "function_result", "call_id": "c", "result": "x", "is_error": True},
            ],
            "tools": [{"type": "function", **SCHEMA}],
        },
    ),
]


def read(found):
    pieces = [("system", piece) for piece in found.system()]
    for role, said in map(found.message, found.history()):
        pieces += [(role, piece) for piece in said]
    return pieces, [name for name, _ in found.definitions()], found.continues


@pytest.mark.parametrize(("url", "body"), REQUESTS)
def test_every_format_reads_a_conversation_alike(url, body):
    (system, user, (speaker, call), (_, result)), tools, _ = read(request(url, {"model": "nova", **body}))
    assert [(role, piece.content) for role, piece in (system, user)] == [
        ("system", "Be brief."),
        ("user", "Oslo?"),
    ]
    assert (speaker, *call[:4]) == ("assistant", "call", b'{"city":"Oslo"}', "c", "weather")
    assert (result.kind, result.id, result.failed, tools) == ("result", "c", True, ["weather"])


@pytest.mark.parametrize(("url", "body"), REQUESTS)
def test_an_odd_request_is_read_or_passed_over(url, body):
    dice, recognised = random.Random(url), 0
    for _ in range(600):
        if found := request(url, spoiled({"model": "nova", **body}, dice)):
            recognised += 1
            for _, piece in read(found)[0]:
                assert measure(piece.content).tokens >= 0
                assert all(type(name) is str for name in piece[2:5])
    assert recognised > 200


def test_an_image_is_no_text():
    picture = {"type": "image", "source": {"type": "base64", "data": "iVBOR" + "A" * 10**6}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [picture]}
    pieces = read(
        request(MESSAGES, {"model": "m", "messages": [{"role": "user", "content": [picture, result]}]})
    )[0]
    assert [(piece.kind, measure(piece.content).tokens) for _, piece in pieces] == [
        ("attachment", 1600),
        ("result", 1600),
    ]


def test_a_request_names_what_it_continues():
    for earlier in ({"previous_response_id": "r"}, {"conversation": {"id": "r"}}):
        assert request(RESPONSES, {"model": "m", **earlier}).continues == "r"
