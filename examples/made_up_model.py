"""A made-up model on loopback, which speaks Anthropic's Messages API and bills by its cache rules.

It follows a script. A prompt is its tools, its system prompt and then its messages' blocks. A prefix of at
least 1,024 tokens that ends at a `cache_control` is written to the cache, and a later request reads the
longest prefix that ends within 20 blocks before one of its own. An entry lasts five minutes from each use.
"""

import hashlib
import json
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import agenthood

MIN_TOKENS, LOOK_BACK, LIFE_SECONDS = 1024, 20, 300
Block = dict[str, Any]


class MadeUpModel(ThreadingHTTPServer):
    """Makes the `calls` (a tool's name and its arguments), one a turn, and then answers."""

    def __init__(self, calls: Sequence[tuple[str, Block]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.calls = f"http://127.0.0.1:{self.server_port}", calls
        self._cache: dict[bytes, float] = {}  # when each prefix expires
        self._replies = 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def reply(self, request: Block) -> Block:
        """The script's next reply, with its usage."""
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        self._replies += 1
        content: list[Block] = [
            {"type": "text", "text": "That is what I needed to know, so I will go on. " * 3}
        ]
        if turn < len(self.calls):
            name, arguments = self.calls[turn]
            content.append(
                {"type": "tool_use", "id": f"toolu_{self._replies:024}", "name": name, "input": arguments}
            )
        output = sum(_tokens(block, request["model"]) for block in content)
        return {
            "id": f"msg_{self.server_port}_{self._replies:020}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": "tool_use" if content[1:] else "end_turn",
            "usage": {**self._bill(request), "output_tokens": output},
        }

    def _bill(self, request: Block) -> dict[str, int]:
        blocks = [*request.get("tools", ()), *_blocks(request.get("system", ()))]
        blocks += [block for message in request["messages"] for block in _blocks(message["content"])]
        prefixes, digest, size = [], hashlib.sha256(request["model"].encode()), 0
        for block in blocks:
            digest.update(json.dumps({**block, "cache_control": None}, sort_keys=True).encode())
            size += _tokens(block, request["model"])
            prefixes.append((size, digest.digest()))
        marks = [at for at, block in enumerate(blocks) if block.get("cache_control")]
        marks += [len(blocks) - 1] * ("cache_control" in request)

        now = time.time()
        near = (prefix for at in marks for prefix in prefixes[max(at - LOOK_BACK, 0) : at + 1])
        hits = [prefix for prefix in near if self._cache.get(prefix[1], 0) > now]
        kept = [prefixes[at] for at in marks if prefixes[at][0] >= MIN_TOKENS]
        self._cache.update((key, now + LIFE_SECONDS) for _, key in (*hits, *kept))
        read, cached = (max((tokens for tokens, _ in each), default=0) for each in (hits, kept))
        return {
            "input_tokens": size - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
        }


class _Handler(BaseHTTPRequestHandler):
    server: MadeUpModel

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(self.server.reply(request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def _blocks(content: str | list[Block]) -> list[Block]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _tokens(block: Block, model: str) -> int:
    text = block.get("text") or block.get("content") or {**block, "cache_control": None}
    return agenthood.count_tokens(text if isinstance(text, str) else json.dumps(text), model).tokens + 5
