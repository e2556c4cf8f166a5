"""The process that sends one calibration sample: the model is its argument, and the text its stdin."""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from agenthood.core import lifecycle, process
from agenthood.guard import guard, note_fault
from agenthood.measure.tokens import calibration
from agenthood.measure.tokens.counting import count_tokens

API_VERSION = "2023-06-01"  # the version that is documented together with `x-api-key`
TIMEOUT_SECONDS = 10


def count_remotely(model: str, text: str) -> int:
    """Anthropic's count of a text."""
    body = {"model": model, "messages": [{"role": "user", "content": text}]}
    request = Request(
        f"{calibration.base_url()}/v1/messages/count_tokens",
        json.dumps(body).encode(),
        {"content-type": "application/json", "anthropic-version": API_VERSION},
    )
    request.add_unredirected_header("x-api-key", os.environ[calibration.KEY].strip())
    with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        counted = json.loads(response.read(2**16))["input_tokens"]
    if type(counted) is not int or counted <= 0:
        raise ValueError("input_tokens is not a token count")
    return counted


def main(model: str) -> None:
    """Learn from the sample on stdin."""
    text = sys.stdin.buffer.read().decode()
    if not (calibration.is_on() and process.current().enabled):
        return
    with guard("calibration"):
        try:
            counted = count_remotely(model, text)
        except HTTPError as error:
            note_fault("calibration", f"HTTP{error.code}")
        else:
            calibration.learn(model, count_tokens(text).tokens, counted)
    lifecycle.flush()


if __name__ == "__main__":
    main(sys.argv[1])
