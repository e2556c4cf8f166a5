import stat
from pathlib import Path

from tests.support.sandbox import ROOT

PROGRAMS = Path(__file__).parent / "programs"
MARKER = "zq-marker-7f3a"  # the content of every call in WORK
WORK = PROGRAMS / "private_work.py"


def test_content_reaches_no_datagram_span_metric_or_file(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    box.python(WORK)
    box.python(WORK, collector.url, env={"PYTHONPATH": ROOT})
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
    done = box.python(PROGRAMS / "watched_sockets.py")
    assert done.stdout == ""
    assert len(box.steps("call", "tool_defs", "hook")) == 3


def test_the_ledger_is_private_to_the_user(box):
    box.python(WORK, umask=0)
    box.cli("status", umask=0)
    box.python(WORK, umask=0)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (box.home, *box.home.rglob("*"))}
    assert modes == {0o600, 0o700}
