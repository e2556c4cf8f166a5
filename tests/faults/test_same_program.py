"""Each program runs without agenthood, with telemetry off and with all of it on. Nothing may differ.

They print their own queries and exceptions, and leave their side effects in the working folder.
"""

import shutil
import sys
import textwrap

import pytest

ABSENT = """
import contextlib
run = lambda *_, **__: contextlib.nullcontext()
member = lambda *_, **__: lambda function: function
tool = lambda function=None, **_: function or member()
record_usage = label = lambda *_, **__: None
"""
USAGE = 'agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 1000}})'


@pytest.fixture
def same(box, udp, collector):
    """Runs a program in the three ways, and gives its output."""
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    (absent := box.root / "absent").mkdir()
    (absent / "agenthood.py").write_text(ABSENT)

    def observe(script, env):
        shutil.rmtree(box.work)
        box.work.mkdir()
        done = box.run(sys.executable, script, env=env, code=None)
        files = {path.name: path.read_bytes() for path in box.work.iterdir()}
        return done.returncode, done.stdout, done.stderr, files

    def compare(source, code=0, warned=False):
        script = box.script(source)
        without, off, on = (
            observe(script, env) for env in ({"PYTHONPATH": absent}, {"AGENTHOOD_TELEMETRY": "0"}, {})
        )
        assert without[0] == code, without[2]
        if code:  # a traceback has the wrappers' frames too
            without, off, on = ((*each[:2], each[2].splitlines()[-1], each[3]) for each in (without, off, on))
        if warned:  # gevent and eventlet warn of the libraries that were imported before their patch
            assert "agenthood" not in on[2]
            on = (*on[:2], without[2], on[3])
        assert off == without
        assert on == without
        return without[1]

    return compare


def test_sqlalchemy_flushes_nothing_and_commits(box, same):
    output = same("""
        import agenthood
        from sqlalchemy import ForeignKey, create_engine, event, select
        from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, Session, mapped_column
        from sqlalchemy.orm import relationship
        class Base(MappedAsDataclass, DeclarativeBase): pass
        class Customer(Base):
            __tablename__ = "customers"
            id: Mapped[int] = mapped_column(primary_key=True)
            name: Mapped[str]
            orders: Mapped[list["Order"]] = relationship(init=False)
        class Order(Base):
            __tablename__ = "orders"
            id: Mapped[int] = mapped_column(primary_key=True)
            customer: Mapped[int] = mapped_column(ForeignKey("customers.id"))
            note: Mapped[str]
        engine = create_engine("sqlite:///shop.db")
        Base.metadata.create_all(engine)
        event.listen(engine, "before_cursor_execute", lambda *given: print(*given[2].split()[:3]))
        @agenthood.tool
        def greet(customer, session, greeting): return f"{greeting} {customer.name}"
        echo = agenthood.tool(name="echo")(lambda rows: rows)
        with Session(engine) as session:
            session.add(Customer(1, "Ada"))
            session.commit()
        with agenthood.run("shop"), Session(engine) as session:
            customer = session.get(Customer, 1)
            session.add(order := Order(1, 1, None))
            order.note = greet(echo([customer])[0], session, "Hi")
            session.commit()
            print(echo(session.scalars(select(Order.note))).all())
    """)
    assert output.endswith("INSERT INTO orders\nSELECT orders.note FROM\n['Hi Ada']\n")
    rows, greeting, lazy = box.steps("call")
    assert greeting["input_bytes"] == len('{"greeting":"Hi"}')
    assert (rows["output_bytes"], rows["confidence"], lazy["output_bytes"]) == (None, "heuristic", None)
    assert rows["output_tokens"] > 5


def test_django_makes_no_more_queries(box, same):
    output = same("""
        import agenthood, django
        from django.conf import settings
        from django.db import connection, models
        from django.test.utils import CaptureQueriesContext
        from django.utils.functional import SimpleLazyObject
        settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}})
        django.setup()
        class Author(models.Model):
            name = models.TextField()
            class Meta: app_label = "shop"
        class Book(models.Model):
            author = models.ForeignKey(Author, models.CASCADE)
            class Meta: app_label = "shop"
            def __str__(self): return self.author.name
        with connection.schema_editor() as editor:
            editor.create_model(Author), editor.create_model(Book)
        author = Author.objects.create(name="Ada")
        Book.objects.bulk_create(Book(author=author) for _ in range(500))
        rows = agenthood.tool(name="rows")(lambda: list(Book.objects.all()))
        lazy = agenthood.tool(name="lazy")(lambda user: Book.objects.all())
        told = agenthood.tool(name="told", text=lambda books: f"{len(books)} books")(lambda: rows())
        for call in (rows, lambda: lazy(SimpleLazyObject(Author.objects.first)), told):
            with CaptureQueriesContext(connection) as queries, agenthood.run("shop"):
                call()
            print(len(queries))
    """)
    assert output.split() == ["1", "0", "1"]
    assert {call["name"]: call["output_bytes"] for call in box.steps("call")} == {
        "rows": None,
        "lazy": None,
        "told": len("500 books"),
    }
    assert sum(value for name, value in box.metrics().items() if "unmeasured" in name) == 3


def test_an_index_among_the_arguments_is_not_walked(box, same):
    same("""
        import agenthood, dataclasses, numpy, tracemalloc
        class Index:
            def __init__(self): self.vectors = numpy.ones((5000, 384))
        @dataclasses.dataclass
        class Needs:
            vectors: numpy.ndarray
        search = agenthood.tool(name="search")(lambda index, needs, vectors, query: "found")
        index = Index()
        with agenthood.run("a"):
            pass
        tracemalloc.start()
        search(index, Needs(index.vectors), index.vectors, "cats")
        print(tracemalloc.get_traced_memory()[1] < index.vectors.nbytes // 2)
        tracemalloc.stop()
    """)
    (call,) = box.steps("call")
    assert (call["input_bytes"], call["confidence"]) == (len('{"query":"cats"}'), "tokenizer-approx")


GREEN = {
    "gevent": "from gevent import monkey, spawn; monkey.patch_all(); wait = lambda each: each.get()",
    "eventlet": "from eventlet import monkey_patch, spawn; monkey_patch(); wait = lambda each: each.wait()",
}
EARLY = {
    "nothing": "",
    "an import": "import agenthood; agenthood.run, agenthood.tool",
    "a run": f"import agenthood\nwith agenthood.run('early'): agenthood.tool(len)('x'), {USAGE}",
    "calls that still wait": f"import agenthood, time; agenthood.tool(len)('x'), {USAGE}; time.sleep(0.3)",
}


@pytest.mark.parametrize("early", EARLY)
@pytest.mark.parametrize("library", GREEN)
def test_greenlets_run_once_whenever_the_patch_comes(box, udp, collector, same, library, early):
    main = f"""
        import agenthood, subprocess, time
        size = agenthood.tool(len)
        @agenthood.member("job")
        def job(number):
            size("x" * number)
            time.sleep(0.01)
            if number % 4 == 0:
                subprocess.run(["true"], check=True)
            {USAGE}
            with open("lines", "a") as lines:
                lines.write("line\\n")
        for each in [spawn(job, number) for number in range(10)]:
            wait(each)
        print(len(open("lines").readlines()))
    """
    quiet = "import warnings; warnings.filterwarnings('ignore', r'\\s*Eventlet is deprecated')"
    assert (
        same(
            "\n".join([quiet, EARLY[early], GREEN[library], textwrap.dedent(main)]),
            warned="record_usage" in EARLY[early],
        )
        == "10\n"
    )
    runs = [run for run in box.runs() if run["member"] == "job"]
    assert [run["outcome"] for run in runs] == ["succeeded"] * 10
    assert sorted(call["run"] for call in box.steps("call") if call["member"] == "job") == sorted(
        run["id"] for run in runs
    )
    assert udp.sums()["agenthood.member.invocations|#member:job"] == 10
    assert len(collector.spans()) == len(box.steps("run", "call", "model"))


@pytest.mark.parametrize(
    "handler",
    [
        "def handler(number, frame): raise TimeoutError",
        "def handler(number, frame): del number, frame; raise ValueError",
        "def handler(*given): signal.signal(signal.SIGALRM, signal.SIG_IGN); raise RuntimeError",
    ],
)
def test_a_time_limit_always_reaches_the_program(box, same, handler):
    box.expect_faults()  # a time limit may cut a line of the journal short
    output = same(f"""
        import agenthood, random, signal, time
        {handler}
        rng, reached = random.Random(1), 0
        page = agenthood.tool(name="page")(lambda n: [{{"line": f"{{n}} of {{at}}"}} for at in range(300)])
        text = agenthood.tool(name="text")(lambda n: f"{{n}} words " * 15_000)
        with agenthood.run("first"):
            {USAGE}
        for number in range(120):
            signal.signal(signal.SIGALRM, handler)
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.00001, 0.02 if number % 3 == 0 else 0.001))
                with agenthood.run("job"):
                    page(number), text(number), {USAGE}
                time.sleep(2)
            except (TimeoutError, ValueError, RuntimeError):
                reached += 1
        print(reached)
    """)
    assert output == "120\n"
    assert len({(step["run"], step["position"]) for step in box.steps("model")}) == len(box.steps("model"))


def test_an_interrupted_program_still_ends_by_the_signal_with_its_output(box, same):
    output = same(
        f"""
        import agenthood, atexit
        atexit.register(print, "handler")
        left_open = open("left-open", "w")
        left_open.write("kept")
        print("output")
        agenthood.tool(len)("x"), {USAGE}
        raise KeyboardInterrupt
        """,
        code=-2,
    )
    assert output == "output\nhandler\n"
    assert len(box.steps("call", "model")) == 2


def test_a_run_keeps_nothing_of_the_programs_alive_and_draws_no_random_number(same):
    same("""
        import agenthood, gc, random, threading, weakref
        gc.disable()
        random.seed(1)
        class Resource:
            def __del__(self): print("released")
        @agenthood.member("a")
        @agenthood.tool
        def fail(resource):
            raise KeyError
        try:
            fail(Resource())
        except KeyError:
            pass
        print("after", random.random())
    """)


def test_subinterpreters_still_work(same):
    output = same("""
        import agenthood, concurrent.futures
        pool = getattr(concurrent.futures, "InterpreterPoolExecutor", concurrent.futures.ThreadPoolExecutor)
        with agenthood.run("a"), pool() as inside:
            print(inside.submit(pow, 2, 10).result())
        with pool() as after:
            print(after.submit(pow, 2, 10).result())
    """)
    assert output == "1024\n1024\n"


def test_with_telemetry_off_nothing_is_patched_registered_or_started(box):
    box.python(
        f"""
        import asyncio, atexit, logging, os, sys, threading
        from concurrent.futures import ThreadPoolExecutor
        registered = []
        def watch(*_, **__):
            if (caller := sys._getframe(1).f_globals["__name__"]).startswith("agenthood"):
                registered.append(caller)
        atexit.register = os.register_at_fork = watch
        state = lambda: (threading.Thread.start, ThreadPoolExecutor.submit, os._exit, sys.meta_path[:])
        before = state()
        import agenthood
        agenthood.instrument()
        with agenthood.run("a", labels={{"b": "c"}}) as run:
            agenthood.label(d="e"), agenthood.tool(len)("x"), {USAGE}
        agenthood.flush()
        assert (run.cost_usd, run.environment()) == (0, {{}})
        assert (registered, state(), threading.active_count()) == ([], before, 1), registered
        """,
        env={"AGENTHOOD_TELEMETRY": "0"},
    )
    assert not box.home.exists()
