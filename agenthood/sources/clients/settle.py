"""Turn a finished call's bytes into events. This runs on the worker."""

import threading
from collections.abc import Iterable

from agenthood import system
from agenthood.formats.billing import Iteration
from agenthood.formats.messages import Message, read_message
from agenthood.formats.providers import UNKNOWN, model_name, provider_of
from agenthood.formats.replies import Reply
from agenthood.formats.usage import field
from agenthood.formats.wire import load
from agenthood.guard import guard
from agenthood.measure.tokens import count_tokens
from agenthood.model import Confidence, Step, Usage
from agenthood.runtime.attributes import ModelDetails
from agenthood.runtime.models import finish_in_job
from agenthood.sources.clients import toolcalls
from agenthood.sources.clients.history import Histories, Request
from agenthood.sources.clients.recent import Recent
from agenthood.sources.clients.traffic import Traffic

_lock = threading.RLock()  # a run that ends settles its own calls, beside the worker
_histories, _tool_calls = Histories(), toolcalls.ToolCalls()
_background: Recent[str, Traffic] = Recent(1024)


def settle(traffic: Traffic) -> Iterable[Step]:
    reply, usage = Reply(), Usage()
    with guard("instrument"):  # a body that makes no sense still leaves a call, with an estimate
        reply = traffic.reply()
        usage = reply.usage() or usage
    with _lock:
        if traffic.kind == "poll":
            if reply.pending or not usage.prompt or (started := _background.pop(reply.id)) is None:
                return ()
            started.duration_us = (traffic.start_ns - started.start_ns) // 1000 + traffic.duration_us
            traffic = started
        elif reply.pending:
            _background.put(reply.id, traffic)
            return ()
        return _Turn(traffic, reply, usage).events()


class _Turn:
    def __init__(self, traffic: Traffic, reply: Reply, usage: Usage) -> None:
        self._traffic, self._reply, self._usage = traffic, reply, usage
        error = traffic.error or reply.error
        finished = traffic.exhausted if reply.finished is None else reply.finished
        # An error that comes before any output is not billed, even if the status said all was well.
        self._billed = not traffic.refused and not (reply.error and not reply.fragments and not reply.items)
        buffer, ts = traffic.buffer, traffic.start_ns // 1_000_000
        self._call = buffer.step("model", ts=ts, error=error, confidence=Confidence.NATIVE)
        self._call.duration_us, self._call.partial = traffic.duration_us, self._billed and not finished
        self._estimate_prompt = self._billed and not usage.prompt and traffic.kind != "media"

    def events(self) -> list[Step]:
        """Each step has its own guard, so that the model call is recorded whatever else fails."""
        traffic, events = self._traffic, list[Step]()
        request, output = None, Message(True, (), None)
        with guard("instrument"):
            request = self._read_request()
        self._name(request)
        with guard("instrument"):
            output = self._read_output()
        with guard("instrument"):
            self._estimate(request, output)
        operation = "embeddings" if traffic.kind == "embeddings" else "chat"
        span = traffic.model_span
        events += finish_in_job(self._call, [Iteration("", self._usage)], span, ModelDetails(operation))
        if request:
            with guard("instrument"):
                events += self._tools(request, output)
        return events

    def _read_request(self) -> Request | None:
        traffic = self._traffic
        if not traffic.body or traffic.kind != "chat":
            return None
        return _histories.read(traffic.json(), traffic.model, self._estimate_prompt)

    def _name(self, request: Request | None) -> None:
        traffic, call = self._traffic, self._call
        if not traffic.model and request and "model" in request.fields:
            traffic.model = model_name(str(load(request.fields["model"]) or ""))
        with guard("prices"):
            call.provider = provider_of(str(traffic.url).partition("?")[0])
        # Bedrock answers with Anthropic's name for a model, but sells it under its own.
        answered = "" if call.provider == "aws" and traffic.model else self._reply.model
        call.model = model_name(answered) or traffic.model or UNKNOWN

    def _read_output(self) -> Message:
        usage, model = self._usage, self._traffic.model
        messages = self._reply.messages() if self._traffic.kind == "chat" else []
        estimate = self._call.partial or not usage.output
        return read_message(messages, model, estimate)._replace(from_model=True)

    def _estimate(self, request: Request | None, output: Message) -> None:
        call, usage, model = self._call, self._usage, self._traffic.model
        if self._billed and (call.partial or not usage.prompt):
            call.confidence = Confidence.HEURISTIC if self._traffic.kind == "media" else Confidence.APPROX
        if self._estimate_prompt and request:
            usage = usage._replace(input=request.prompt_tokens(model))
        elif self._estimate_prompt and self._traffic.kind == "embeddings":
            inputs = field(load(self._traffic.json()), "input", "requests", "instances", "content")
            usage = usage._replace(input=read_message(inputs, model, True).tokens or 0)
        if call.partial or not usage.output:
            seen = count_tokens("".join(self._reply.fragments), model).tokens + (output.tokens or 0)
            if seen > usage.output:
                usage, call.confidence = usage._replace(output=seen), Confidence.APPROX
        self._usage = usage

    def _tools(self, request: Request, output: Message) -> Iterable[Step]:
        traffic, thread = self._traffic, request.thread
        yield from _tool_calls.definitions(traffic, request.tools)
        new, bill = _tool_calls.find_new(request)
        thread.bill = bill
        served = _tool_calls.answered(output, bill, traffic.start_ns + traffic.duration_us * 1000)
        yield from toolcalls.record(traffic, new + served)
        bill.follow(thread.held, [each.pair.tokens for each in new], traffic.buffer.run)
        yield from bill.charge(self._call, self._usage)
        _histories.store(request, self._reply.id, output, self._call.total_tokens)


def _in_child() -> None:
    global _lock
    _lock = threading.RLock()


system.at_fork(child=_in_child)
