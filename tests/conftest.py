import os
import tempfile
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from agenthood import guard
from tests.support.fork_server import ForkServer
from tests.support.receivers import Collector, Datagrams
from tests.support.sandbox import Sandbox, bare_environment

pytest_plugins = ["tests.support.metered"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever of our modules a worker has imported, which no seed fixes.
providers.is_local_module_file = lambda _: False

_home = tempfile.TemporaryDirectory(prefix="agenthood-tests-")
_NO_SKIPS = bool(os.environ.get("NO_SKIPS"))


def pytest_configure():
    """The test process itself never sees the user's home or variables either."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(("PYTEST_", "NO_SKIPS"))}
    bare = bare_environment(_home.name)
    os.environ.clear()
    os.environ.update(bare, **kept)


def pytest_unconfigure():
    _home.cleanup()


def pytest_ignore_collect(collection_path, config):
    """`make test` does not import a file that is marked `extended` as a whole: its imports may be missing."""
    if config.option.markexpr == "not extended" and collection_path.match("test_*.py"):
        return "\npytestmark = pytest.mark.extended\n" in collection_path.read_text(encoding="utf-8") or None
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and _NO_SKIPS and "shared" not in report.keywords:
        report.outcome, report.longrepr = "failed", f"NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def nothing_swallowed():
    """A test that expects a fault in this process takes it with `guard.take_faults()`."""
    yield
    assert guard.take_faults() == {}


@pytest.fixture(scope="session")
def fork_server():
    with closing(ForkServer(bare_environment(_home.name))) as server:
        yield server


@pytest.fixture
def box(tmp_path, fork_server):
    with closing(Sandbox(tmp_path, fork_server)) as sandbox:
        yield sandbox
    if not sandbox.faults_expected:
        assert sandbox.steps("fault") == []


@pytest.fixture
def udp():
    with closing(Datagrams()) as listener:
        yield listener


@pytest.fixture
def collector():
    with closing(Collector()) as listener:
        yield listener
