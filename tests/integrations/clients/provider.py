"""A model provider on loopback, which speaks every format."""

import itertools
import json
import re
import threading
import zlib
from collections import deque
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.integrations.clients import formats
from tests.integrations.clients.formats import Answer

_FORMATS = {
    "chat/completions": formats.chat,
    "/responses": formats.responses,
    "/messages|awPredict|/invoke": formats.messages,
    "enerateContent": formats.gemini,
    "/interactions": formats.interactions,
    "/converse": formats.converse,
    "/v2/chat": formats.cohere,
    "/api/chat": formats.ollama,
}
_FRAMINGS = {
    "/model/": (formats.as_frame, "application/vnd.amazon.eventstream"),
    "/api/chat": (formats.as_line, "application/x-ndjson"),
}


@dataclass
class Raw:
    """An answer given in full. A list is sent as a stream; `cut` hangs up in the middle of it."""

    body: object
    status: int = 200
    cut: bool = False
    content_type: str = ""


class Provider(ThreadingHTTPServer):
    """Gives the answers in `script`, and then acts as a model that calls `get_weather` once, if it can."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.served, self.gzip = deque(), [], [], False
        self.varies = False  # whether each answer has counts of its own
        self.closing = threading.Event()
        self._numbers = itertools.count(1)
        self.env = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "not-a-key"),
            "OPENAI_AGENTS_DISABLE_TRACING": "true",
            "LANGSMITH_TRACING": "false",
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, path, body):
        number = next(self._numbers)
        if self.script:
            answer = self.script.popleft()
        elif (tool := re.search(rb'"(\w*get_weather)"', body)) and b"degrees" not in body:
            answer = Answer(calls=[(f"call_{number:024}", tool[1].decode(), {"city": "Lisbon"})])
        else:
            answer = Answer()
        if not isinstance(answer, Answer):
            return answer
        request = json.loads(body)
        if self.varies:
            answer = replace(answer, fresh=100 + number, output=20 + number)
        if path.startswith("/openai/v1") or "mistral" in request.get("model", ""):
            request["stream_options"] = {"include_usage": True}  # as Groq and Mistral do
        named = re.search(r"models/([^:]+):", path)
        model = answer.model or request.get("model") or (named[1] if named else "claude-haiku-4-5")
        write = next(write for pattern, write in _FORMATS.items() if re.search(pattern, path))
        if write in (formats.cohere, formats.ollama):  # neither bills a cache
            answer = replace(answer, cached=0)
        self.served.append(answer := replace(answer, id=answer.id or f"reply_{number}", model=model))
        whole, events = write(answer, request)
        if not (request.get("stream") or "stream" in path):
            return Raw(whole)
        for start, (frame, content_type) in _FRAMINGS.items():
            if path.startswith(start):
                return Raw(list(map(frame, events)), content_type=content_type)
        return Raw(events)

    def handle_error(self, request, client_address):
        """Callers that abandon a stream hang up."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") and (
            piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]
        ):
            body += piece
        self.server.requests.append((self.path, dict(self.headers), body))
        if (answer := self.server.answer(self.path, body)) is None:  # never answers
            self.server.closing.wait()
            return
        streamed = isinstance(answer.body, list)
        self.send_response(answer.status)
        self.send_header(
            "Content-Type", answer.content_type or ("text/event-stream" if streamed else "application/json")
        )
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("retry-after-ms", "1")
        self.send_header("x-marker", "here")
        if self.server.gzip:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self._send_body(answer.body if streamed else [json.dumps(answer.body).encode()], answer.cut)

    do_GET = do_POST

    def _send_body(self, events, cut):
        packer = zlib.compressobj(wbits=31) if self.server.gzip else None
        for event in events:
            if event is None:  # the model is still writing
                self.server.closing.wait()
                return
            if isinstance(event, float):  # a pause
                self.server.closing.wait(event)
                continue
            piece = event if isinstance(event, bytes) else formats.as_sse(event)
            self._chunk(packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) if packer else piece)
        self.close_connection = cut
        if not cut:
            for piece in (packer.flush(), b"") if packer else (b"",):
                self._chunk(piece)

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def log_message(self, *_):
        pass
