"""Batch results, as each provider's file has them."""

import json
import random
from itertools import pairwise

import pytest

from agenthood.formats.batches import reader as batch_reader
from agenthood.formats.batches.reader import BatchReader
from agenthood.formats.billing import BATCH
from agenthood.formats.routes import route
from agenthood.guard import take_faults
from tests.formats.samples import written
from tests.formats.test_replies import spoiled
from tests.integrations.clients.formats import as_line

# Each provider's address, its format, an entry around a response, and one that failed.
FILES = {
    "https://api.openai.com/v1/files/file-1/content": (
        "chat",
        lambda key, body: {"id": "b", "custom_id": key, "response": {"status_code": 200, "body": body}},
        {"id": "b", "custom_id": "x", "response": None, "error": {"code": "batch_expired"}},
    ),
    "https://api.anthropic.com/v1/messages/batches/msgbatch_1/results": (
        "messages",
        lambda key, body: {"custom_id": key, "result": {"type": "succeeded", "message": body}},
        {"custom_id": "x", "result": {"type": "expired"}},
    ),
    "https://generativelanguage.googleapis.com/download/v1beta/files/batch-1:download": (
        "gemini",
        lambda key, body: {"response": body, "key": key},
        {"key": "x", "error": {"code": 3}},
    ),
    "https://storage.googleapis.com/bucket/out/predictions.jsonl": (
        "gemini",
        lambda key, body: {"status": "", "key": key, "request": {}, "response": body},
        {"status": "Bad Request", "request": {}, "response": {}},
    ),
    "https://bucket.s3.us-east-1.amazonaws.com/job/in.jsonl.out": (
        "converse",
        lambda key, body: {"modelInput": {}, "modelOutput": body, "recordId": key},
        {"modelInput": {}, "error": {"errorCode": 400}, "recordId": "x"},
    ),
}


def read(pieces):
    reader = BatchReader("address")
    return [result for piece in pieces for result in reader.feed(piece)] + reader.close(), reader


@pytest.mark.parametrize("url", FILES)
def test_results_read_the_same_however_they_are_cut(url):
    (name, entry, failed), dice = FILES[url], random.Random(url)
    assert route("GET", url + "?alt=media").kind == "batch"
    body = b"".join(map(as_line, [failed, *(entry(f"k{n}", written(name, output=n)[0]) for n in (1, 2, 3))]))
    for sent in [body, body.rstrip(), body.replace(b"\n", b"\r\n")] * 10:
        edges = [0, *sorted(dice.sample(range(len(sent)), dice.randrange(20))), None]
        results, _ = read(sent[start:end] for start, end in pairwise(edges))
        usages = [each.iterations()[0].usage for each in results]
        assert [(each.prompt, each.output, each.tier) for each in usages] == [
            (1000, n, BATCH) for n in (1, 2, 3)
        ]
        assert len({(each.id, each.batch_key) for each in results if each.id}) == 3
    assert not take_faults()


@pytest.mark.parametrize("url", FILES)
def test_an_odd_line_loses_no_other(url):
    (name, entry, _), dice = FILES[url], random.Random(url)
    good = entry("k", written(name)[0])
    for _ in range(300):
        odd = as_line(spoiled(good, dice))[: dice.choice([None, 40])].rstrip() + b"\n"
        assert len(read([as_line(good), odd, as_line(good)])[0]) >= 2
    take_faults()


def test_results_inside_a_gemini_job():
    entries = {"inlinedResponses": {"inlinedResponses": [{"response": written("gemini")[0]}, {"error": {}}]}}
    job = {"name": "batches/1", "metadata": {"output": entries}, "done": True, "response": entries}
    for indent in (None, 2):
        assert len(read([json.dumps(job, indent=indent).encode()])[0]) == 1


@pytest.mark.parametrize(
    "start", [b"%PDF-1.7" * 9, b'{"messages": []}\n', as_line({"custom_id": "a", "body": {}})]
)
def test_another_file_is_left_unread(start):
    results, reader = read([start, as_line({"custom_id": "a", "response": {"body": written("chat")[0]}})])
    assert (results, reader.foreign) == ([], True)


def test_a_line_that_is_too_long_to_keep_is_counted(monkeypatch):
    monkeypatch.setattr(batch_reader, "MAX_LINE_BYTES", 2**18)
    line = as_line({"custom_id": "a", "response": {"body": written("chat", words=("x" * 2**20,))[0]}})
    ((result,), _) = read([line])
    assert (result.id, result.model, result.iterations()[0].usage.prompt) == ("id-1", "nova", 1000)
