import stat

from tests.exporters.test_spans import application_provider

MARKER = "zq-marker-7f3a"
WORK = f"""
        import agenthood, asyncio, contextlib
        marker = "{MARKER}"
        @agenthood.tool
        def echo(text, **more): return {{marker: [text, text.encode()]}}
        @agenthood.tool
        async def fail(text): raise ValueError(text)
        @agenthood.tool
        def stream(text):
            yield text
            raise agenthood.Parked(text)
        response = {{"id": "r1", "model": "gpt-4o", "choices": [marker], "usage": {{"prompt_tokens": 3}}}}
        for work in (
            lambda: echo(marker, **{{marker: 1}}),
            lambda: asyncio.run(fail(marker)),
            lambda: list(stream(marker)),
        ):
            with contextlib.suppress(ValueError, agenthood.Parked), agenthood.run("a"):
                agenthood.record_usage(response)
                work()
"""


def test_content_reaches_no_datagram_span_metric_or_file(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    box.python(WORK)
    box.python(application_provider(collector.url) + WORK)
    journal = box.stored_bytes()
    printed = box.cli("metrics", "--print").stdout + box.cli("status", "--json").stdout
    for output in (
        journal,
        box.stored_bytes(),
        b"".join(collector.bodies),
        "".join(udp.packets()).encode(),
        printed.encode(),
    ):
        assert b"echo" in output
        assert MARKER.encode() not in output
        assert str(box.root).encode() not in output
    failures = [span for span in collector.spans() if span.failed]
    assert [(s.attributes["error.type"], s.raw.status.message, len(s.raw.events)) for s in failures] == [
        ("ValueError", "", 0)
    ] * 4


def test_default_settings_attempt_no_connection(box):
    done = box.python(f"""
        import sys
        def watch(event, arguments):
            if event.startswith(("socket.connect", "socket.send", "socket.geta", "socket.gethostby")):
                print(event)
                raise PermissionError
        sys.addaudithook(watch)
        {WORK}
        assert agenthood.count_tokens("hi").tokens == 1
    """)
    assert done.stdout == ""
    assert len(box.steps("call", "tool_defs", "hook")) == 3


def test_the_ledger_is_private_to_the_user(box):
    box.python(WORK, umask=0)
    box.cli("status", umask=0)
    box.python(WORK, umask=0)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (box.home, *box.home.rglob("*"))}
    assert modes == {0o600, 0o700}
