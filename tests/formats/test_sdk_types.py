"""What the formats assume of each API, checked against its SDK's types and botocore's service model."""

import json
import os
import struct
import zlib

import botocore.session
import pytest
from anthropic.types.beta import BetaMessage, BetaUsage
from botocore.eventstream import EventStreamBuffer
from botocore.validate import ParamValidator
from google.genai import types as gemini
from google.genai._gaos.types.interactions import Usage as InteractionsUsage
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion
from openai.types.responses import Response, ResponseUsage

from agenthood.formats import registry
from agenthood.formats.anthropic.usage import AnthropicUsage
from agenthood.formats.bedrock_converse import BedrockUsage, Converse
from agenthood.formats.framing import AWS_FRAMES
from agenthood.formats.gemini.interactions import InteractionUsage
from agenthood.formats.gemini.usage import GeminiUsage
from agenthood.formats.hosted import InvokeModel
from agenthood.formats.openai.usage import OpenAIUsage
from agenthood.records import Usage
from tests.formats.samples import BEDROCK, FORMATS, pieces, reply, written
from tests.formats.test_routes import CONVERSE_REQUEST
from tests.support.sandbox import ROOT, TOOLS

pytestmark = pytest.mark.extended

RUNTIME = botocore.session.get_session().get_service_model("bedrock-runtime")


@pytest.mark.parametrize(
    ("ours", "theirs", "not_billed"),
    [
        (AnthropicUsage, BetaUsage, "fallback_credit"),
        (OpenAIUsage, CompletionUsage, ""),
        (OpenAIUsage, ResponseUsage, ""),
        (GeminiUsage, gemini.GenerateContentResponseUsageMetadata, ""),
        (
            InteractionUsage,
            InteractionsUsage,
            "total_tokens initial_input_tokens total_audio_seconds "
            "total_audio_video_seconds total_standby_seconds",
        ),
    ],
)
def test_every_field_of_an_sdks_usage_is_read(ours, theirs, not_billed):
    assert set(theirs.model_fields) - set(ours.__struct_fields__) <= set(not_billed.split())


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("chat", ChatCompletion.model_validate),
        ("responses", lambda wire: Response.construct(**wire)),
        ("messages", BetaMessage.model_validate),
        ("gemini", gemini.GenerateContentResponse.model_validate),
    ],
)
def test_an_sdks_object_reads_as_its_dict_and_its_bytes(name, build):
    wire = written(name)[0]
    response, expected = build(wire), reply(FORMATS[name][0], wire).summary()
    assert expected.iterations()[0][:2] == ("nova", Usage(100, 900, 0, 20))
    for form in (
        response,
        wire,
        response.model_dump(warnings=False),
        response.model_dump(by_alias=True, warnings=False),
    ):
        summary = registry.summarize(form)[1]
        assert (summary.id, summary.finish_reasons) == ("id-1", expected.finish_reasons)
        assert summary.iterations() == expected.iterations()
    assert registry.summarize(registry.usage_part(response))[1].iterations()[0].usage == Usage(
        100, 900, 0, 20
    )


def test_geminis_enums_are_read():
    audio = [gemini.ModalityTokenCount(modality="AUDIO", token_count=4)]
    usage = gemini.GenerateContentResponseUsageMetadata(
        prompt_token_count=9, prompt_tokens_details=audio, traffic_type="ON_DEMAND_FLEX"
    )
    for form in (usage, usage.model_dump()):
        found = registry.summarize(form)[1].iterations()[0].usage
        assert found[6:] == ((("input_audio_tokens", 4),), (("service_tier", "flex"),))


def test_the_objects_of_cohere_ollama_mistral_and_groq(box):
    python = TOOLS / "clients" / "bin" / "python"
    if not python.exists():
        pytest.skip("the clients are not installed; see `make tools`")
    wires = json.dumps([written(name)[0] for name in ("cohere", "ollama", "chat", "chat")])
    paths = os.pathsep.join(map(str, (ROOT, ROOT / "exporters")))
    done = box.run(
        python, ROOT / "tests/formats/programs/read_sdk_objects.py", input=wires, env={"PYTHONPATH": paths}
    )
    assert done.stdout.splitlines() == ["100 0 0 20"] * 2 + ["100 900 0 20"] * 2


def test_bedrocks_paths_and_fields_are_botocores():
    operations = map(RUNTIME.operation_model, RUNTIME.operation_names)
    paths = {
        f"{each.http['method']} {each.http['requestUri']}".replace("modelId", "model") for each in operations
    }
    assert {*Converse.endpoints, *InvokeModel.endpoints} <= paths
    assert set(RUNTIME.shape_for("TokenUsage").members) <= set(BedrockUsage.__struct_encode_fields__)
    whole, events = written("converse", calls=[("c", "weather", {})])
    samples = [({"modelId": "m", **CONVERSE_REQUEST}, "ConverseRequest"), (whole, "ConverseResponse")]
    for sample, shape in samples + [(event, "ConverseStreamOutput") for event in events]:
        assert ParamValidator().validate(sample, RUNTIME.shape_for(shape)).generate_report() == ""


def frame(headers, payload):
    head = b"".join(struct.pack(f">B{len(k)}sBH", len(k), k, 7, len(v)) + v for k, v in headers.items())
    prelude = struct.pack(">II", 16 + len(head) + len(payload), len(head))
    body = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + payload
    return body + struct.pack(">I", zlib.crc32(body))


def test_frames_are_cut_as_botocore_cuts_them():
    body, theirs = b"".join(pieces("converse", True)), EventStreamBuffer()
    theirs.add_data(body)
    expected = [{each.headers[":event-type"]: json.loads(each.payload)} for each in theirs]
    assert [json.loads(event) for _, event in AWS_FRAMES.events(body)] == expected
    refusal = frame({b":message-type": b"exception", b":exception-type": b"throttlingException"}, b"{}")
    summary = reply(f"{BEDROCK}/converse-stream", [pieces("converse", True)[0], refusal]).summary()
    assert (summary.error, summary.finished) == ("throttlingException", False)
