"""Read a response's body, whole or streamed, in any of the providers' formats.

Formats are told apart by shape, since any SDK can be pointed at any compatible server.
"""

import re
from base64 import b64decode
from typing import Any

from agenthood.formats.usage import read_model, read_usage
from agenthood.formats.wire import load
from agenthood.model import Usage

_DATA = re.compile(rb"^data: ?(.*)", re.MULTILINE)
_BEDROCK_DATA = re.compile(rb'\{"bytes":"([\w+/=]+)"')  # in binary frames that hold Anthropic's events
_SAID = {
    "content",
    "text",
    "refusal",
    "thinking",
    "reasoning",
    "reasoning_content",
    "partial_json",
    "arguments",
}
_PENDING = ("queued", "in_progress")


class Reply:
    def __init__(self) -> None:
        self.id = self.model = self.status = self.error = ""
        self.streamed = False
        self.finished: bool | None = None  # None: only the body's end can tell
        self.items: list[Any] = []  # whole messages, in the shapes that requests have
        self.fragments: list[str] = []  # what was said in a stream, to estimate from
        self._calls: dict[object, dict[str, Any]] = {}  # streamed tool calls, by position
        self._usage: dict[str, Any] = {}
        self._tier: object = None
        self._rest = b""

    @property
    def pending(self) -> bool:
        """A background call, whose result is fetched later."""
        return self.status in _PENDING and not self.streamed

    def usage(self) -> Usage | None:
        return read_usage({"usage": self._usage, "service_tier": self._tier}) if self._usage else None

    def messages(self) -> list[Any]:
        return self.items + list(self._calls.values())

    def feed(self, data: bytes) -> None:
        """Takes the body in any number of pieces."""
        data, self._rest = self._rest + data, b""
        if not self.streamed and data[:64].lstrip()[:1] in (b"{", b"[", b""):
            if (whole := load(data)) is None:
                self._rest = data
            for document in whole if isinstance(whole, list) else [whole]:
                self._take(document)
            return
        self.streamed = True
        if frames := list(_BEDROCK_DATA.finditer(data)) if b":event-type" in data else None:
            self._rest = data[frames[-1].end() :]
            for frame in frames:
                self._take(load(b64decode(frame[1])))
        else:
            self._feed_events(data)

    def _feed_events(self, data: bytes) -> None:
        *events, self._rest = data.replace(b"\r\n", b"\n").split(b"\n\n")
        if self._rest.rstrip().endswith(b"}") and load(b"".join(_DATA.findall(self._rest))):
            events.append(self._rest)  # some servers end on the last event, with no blank line
            self._rest = b""
        for event in events:
            text = b"\n".join(_DATA.findall(event))
            if text.startswith(b"[DONE]"):
                self.finished = self.finished is not False
            elif text:
                self._take(load(text))

    def _take(self, event: Any) -> None:
        if not isinstance(event, dict):
            return
        kind = event.get("type") or event.get("event_type")
        if kind == "error" and not event.get("error"):
            self._fail(event)
        elif "choices" in event:
            self._whole(event)
            self._choices(event)
        elif "candidates" in event:
            self._whole(event)
            for candidate in event["candidates"] or ():
                self.items.append(candidate.get("content"))
                self.finished = True if candidate.get("finishReason") else self.finished
        elif isinstance(kind, str) and self.streamed:
            self._typed(kind, event)
        else:
            self._whole(event)
            self.items += _output(event)

    def _whole(self, document: dict[str, Any]) -> None:
        """The fields that whole responses and their snapshots in a stream have in common."""
        self.id = self.id or str(document.get("id") or document.get("responseId") or "")
        self.model = self.model or read_model(document)
        self.status = document.get("status") or self.status
        self._tier = document.get("service_tier") or self._tier
        self._count(document.get("usage") or document.get("usageMetadata"))
        if document.get("error"):
            self._fail(document["error"])

    def _count(self, usage: object) -> None:
        """Counters are cumulative: a field's latest value wins, and an omitted one keeps its last."""
        if isinstance(usage, dict):
            self._usage.update((name, value) for name, value in usage.items() if value is not None)

    def _fail(self, error: object) -> None:
        """Only a code is kept, and only if it is one word: servers put sentences in these fields too."""
        codes = map(error.get, ("code", "type", "status")) if isinstance(error, dict) else ()
        words = (str(code) for code in codes if code and re.fullmatch(r"\w{1,40}", str(code)))
        self.error = next(words, "error")

    def _choices(self, event: dict[str, Any]) -> None:
        """Chat and text completions."""
        if "x_groq" in event:
            self._count((event["x_groq"] or {}).get("usage"))
        for choice in event["choices"] or ():
            if delta := choice.get("delta"):
                self._said(delta)
                for call in delta.get("tool_calls") or ():
                    self._call_fragment(choice.get("index"), call)
            elif message := choice.get("message") or choice.get("text"):
                self.items.append(message)
            if choice.get("finish_reason"):
                self.finished = True
                self._count(choice.get("usage"))

    def _call_fragment(self, choice: object, call: dict[str, Any]) -> None:
        function = call.get("function") or call.get("custom") or {}
        self._said(function)
        if function.get("name"):  # some servers give every call the index 0, and some give none an id
            named = {"type": "tool_use", "id": call.get("id"), "name": function["name"]}
            self._calls[choice, call.get("index"), call.get("id")] = named

    def _typed(self, kind: str, event: dict[str, Any]) -> None:
        """Anthropic's Messages, OpenAI's Responses and Gemini's Interactions name each event."""
        delta = event.get("delta")
        if kind.endswith("delta") and kind != "message_delta":
            if isinstance(delta, dict):
                self._said(delta)
            elif isinstance(delta, str) and not kind.endswith("audio.delta"):
                self.fragments.append(delta)
        elif isinstance(inner := _first(event, "message", "response", "interaction"), dict):
            self._whole(inner)
            self.finished = kind != "message_start" and self.status not in _PENDING and "created" not in kind
            if self.finished and (output := _output(inner)):
                self.items, self.fragments = output, []
        elif kind in ("content_block_start", "step.start"):
            self.items.append(_first(event, "content_block", "step"))
        elif kind == "response.output_item.done":
            self.items.append(event.get("item"))
            self.fragments = []
        else:
            self._whole(event)
            self.finished = True if kind in ("message_delta", "message_stop") else self.finished

    def _said(self, delta: dict[str, Any]) -> None:
        for name, text in delta.items():
            if isinstance(text, str) and name in _SAID:
                self.fragments.append(text)


def _first(document: dict[str, Any], *names: str) -> Any:
    return next(filter(None, map(document.get, names)), None)


def _output(document: dict[str, Any]) -> list[Any]:
    output = _first(document, "output", "steps", "content", "completion")
    return output if isinstance(output, list) else [output] if output else []
