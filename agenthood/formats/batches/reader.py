"""Read a file of batch results as it is downloaded, one line at a time."""

import re
from typing import Any

from agenthood.formats.base import Summary
from agenthood.formats.batches.files import inlined, unwrap
from agenthood.formats.framing import salvage
from agenthood.formats.registry import summarize_batch_result
from agenthood.formats.values import field, load
from agenthood.guard import note_fault
from agenthood.records import hashed_id

MAX_LINE_BYTES = 16 * 2**20  # of a longer line, only the two ends are kept
_END_BYTES = 2**16
_OPENING = re.compile(
    rb'\s*\{\s*"(id|custom_id|result|response|error|key|metadata|request|status|recordId|model(In|Out)put|name|processed_time)"'
)
_ENTRY = re.compile(rb'"(custom_id|modelInput|usageMetadata)"')
_SALVAGED = ("id", "responseId", "model", "modelVersion", "usage", "usageMetadata")


class BatchReader:
    """Reads one download. Other files have the same URLs, so it stops if this one is no batch's results."""

    def __init__(self, address: str = "") -> None:
        """`address` is the file's URL without its query. It names the results that have no id."""
        self.foreign = False  # the file is no batch's results, and need not be fed any longer
        self.skipped = 0  # results that could not be read
        self._address, self._lines, self._results = address, 0, 0
        self._line = bytearray()
        self._cut = self._one_document = False

    def feed(self, data: bytes) -> list[Summary]:
        """Take the next piece, decompressed. Gives the results that it completes, each with an id."""
        results: list[Summary] = []
        start = 0
        while start < len(data) and not self.foreign:
            newline = -1 if self._one_document else data.find(b"\n", start, start + _END_BYTES)
            end = newline + 1 or start + _END_BYTES
            self._line += data[start:end]
            start = end
            if not self._lines and len(self._line) >= 64 and not _OPENING.match(self._line):
                self.foreign, self._line = True, bytearray()
            elif len(self._line) > MAX_LINE_BYTES:
                del self._line[_END_BYTES:-_END_BYTES]
                self._cut = True
            if newline >= 0:
                self._one_document = not self._lines and self._line.strip() == b"{"
                results += () if self._one_document else self.close()
        return results

    def close(self) -> list[Summary]:
        """The results in a last line that has no line break."""
        line, cut = bytes(self._line), self._cut
        self._line, self._cut = bytearray(), False
        if not line.strip():
            return []
        self._lines += 1
        if cut and self._one_document:
            note_fault("batch", "TooLarge")
            self.skipped += 1
            return []
        entry: Any = load(line) if not cut else None
        if cut and _ENTRY.search(line):
            entry = {"custom_id": "", "response": salvage(line[:_END_BYTES], line[-_END_BYTES:], _SALVAGED)}
        elif entry is None and self._results:
            note_fault("batch", "InvalidLine")
            self.skipped += 1
        entries = inlined(entry) or [entry]
        if self._lines == 1 and not any(map(unwrap, entries)) and field(entry, "error", "status") is None:
            self.foreign = True
        results = []
        for at, each in enumerate(entries):
            if found := summarize_batch_result(each):
                found[1].id = found[1].id or hashed_id(f"{self._address} {self._lines} {at}")
                results.append(found[1])
        self._results += len(results)
        return results
