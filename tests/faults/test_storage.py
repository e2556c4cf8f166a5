import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agenthood.store.ledger import journal

PROGRAMS = Path(__file__).parent / "programs"
ONCE = PROGRAMS / "stored_run.py"


def runs(box):
    return box.report("status")["totals"]["runs"]


def test_a_disk_that_fills_and_frees_loses_nothing(box):
    box.expect_faults()
    done = box.python(PROGRAMS / "full_disk.py", "--free")
    assert (done.stdout, done.stderr) == ("40\n", "")
    assert runs(box) == len(box.steps("call", "tool_defs", "hook")) == 20
    assert "telemetry error" in box.cli("status").stderr


def test_a_disk_that_stays_full_is_reported(box):
    box.expect_faults()
    done = box.python(PROGRAMS / "full_disk.py")
    assert done.stdout == "40\n"
    assert done.stderr.count("\n") == 1
    assert "could not be written" in done.stderr
    assert 0 < runs(box) < 20


@pytest.mark.parametrize("trouble", ["read-only", "under a file"])
def test_statsd_and_spans_go_out_when_the_ledger_cannot_be_written(box, udp, collector, trouble):
    box.expect_faults()
    (box.work / "file").touch()
    box.home.mkdir(0o555)
    home = box.home if trouble == "read-only" else box.work / "file" / "home"
    env = {
        "AGENTHOOD_HOME": home,
        "AGENTHOOD_METRICS_EXPORT__TYPE": "statsd",
        "AGENTHOOD_METRICS_EXPORT__PORT": udp.port,
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
    }
    # Permissions do not bind root, so the refusal is raised where the system would raise it.
    done = box.python(
        PROGRAMS / "refused_folder.py",
        box.home,
        env=env,
    )
    assert (done.stdout, done.stderr) == ("2\n", "")
    assert udp.sums()["agenthood.member.invocations|#member:a"] == 1
    assert udp.sums()["agenthood.telemetry.errors|#place:ledger"] > 0
    assert not [line for line in udp.lines() if "|g" in line]
    assert len(collector.spans()) == 2
    assert list(box.home.iterdir()) == []


def test_an_unusable_home_is_an_error_for_the_operator(box):
    (box.work / "file").touch()
    assert "Not a directory" in box.cli("status", env={"AGENTHOOD_HOME": box.work / "file"}, code=1).stderr


def test_a_home_deleted_in_mid_run_is_made_again(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(PROGRAMS / "deleted_home.py")
    assert runs(box) == 2
    assert udp.sums()["agenthood.member.invocations|#member:a"] == 3


def test_a_torn_journal_loses_one_line_and_says_so(box):
    box.expect_faults()
    box.python(ONCE)
    with (box.home / "ledger" / journal.CURRENT).open("ab") as stream:
        stream.write(b'{"kind":"run","ts":1,"id":"x","member":"\xc3')
    box.python(ONCE)
    assert runs(box) == 2
    assert box.metrics()['agenthood_telemetry_errors_total{place="ledger"}'] == 1


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(b"not a database" * 500), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:6000]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (newer, "format version 99"),
    ],
)
def test_a_database_that_cannot_be_read_is_refused_and_never_changed(box, udp, spoil, words):
    box.expect_faults()
    box.configure(metricsExport=udp.export)
    box.python(ONCE)
    assert runs(box) == 1
    database = box.home / "ledger" / "ledger.db"
    healthy = database.read_bytes()
    spoil(database)
    spoiled = database.read_bytes()

    done = box.python(ONCE, "--ingest")
    assert (done.stdout, done.stderr) == ("2\n", "")
    assert udp.sums()["agenthood.member.invocations|#member:a"] == 2
    for command in (["status"], ["metrics", "--print"]):
        refused = box.cli(*command, code=1)
        assert (refused.stdout, words in refused.stderr, "Traceback" in refused.stderr) == ("", True, False)
    assert database.read_bytes() == spoiled
    database.write_bytes(healthy)
    assert runs(box) == 2


def test_a_clock_that_steps_back(box):
    box.python(PROGRAMS / "clock_steps_back.py")
    totals = box.report("status")["totals"]
    assert (totals["runs"], totals["unfinished"]) == (5, 0)
    assert min(row["duration_us"] for row in box.runs() + box.steps("call", "tool_defs", "hook")) >= 0
