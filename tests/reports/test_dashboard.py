"""`agenthood dashboard`, in headless Chromium."""

import json
import re
import sys
import time
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenthood.model import Confidence, RunTotals, Share, now_ms
from agenthood.reports.dashboard import timeline
from tests.reports.browser import choose, chromium, visit
from tests.reports.screenshot import furnish
from tests.sources.logs.made_up import reply, result, use, write
from tests.support.ledgers import DAY, HOUR, call, fill, model, run, store

MARKUP = [
    "</script><script>document.title='ran'</script>",
    '<img src=x onerror="document.title=1">',
    '<a href="https://example.invalid">link</a><br>&amp;',
    "<!--<script> $data ${style} %{x} $$1",
    "__proto__",
    "مراجع 审阅者 🙂",
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def written(box, *arguments, **options):
    assert box.cli("dashboard", *arguments, **options).stdout == ""
    return box.work / "agenthood-dashboard.html"


def data_of(file):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', file.read_text())[1])


def tiles(page):
    return page.locator(".tile strong").all_inner_texts()


def rows(page, section, title):
    card = page.locator(f"#{section} .card", has=page.get_by_role("heading", name=title))
    return [row.locator("td").all_text_contents() for row in card.locator("tbody tr, tfoot tr").all()]


def charted(page, section):
    """What each chart over time adds up to, as the library holds it."""
    return page.locator(f"#{section} .chart").evaluate_all(
        "charts => charts.slice(0, 2).map(c => c.data.flatMap(t => t.y).reduce((a, b) => a + b))"
    )


def test_an_empty_ledger_says_what_to_do_next(box, browser):
    with visit(browser, written(box)) as page:
        text = page.inner_text("main")
    assert all(
        words in text for words in ("Nothing to show yet", "agenthood run", "agenthood install", "doctor")
    )
    assert not box.home.exists()


def test_the_filter_changes_every_figure(box, browser):
    now, tool = now_ms(), {"member": "the-scribe", "server": "docs"}
    for age, outcome, dollars, seconds in (
        (HOUR, "succeeded", 1, 1),
        (3 * DAY, "failed", 2, 3),
        (20 * DAY, "parked", 4, 5),
        (60 * DAY, "succeeded", 8, 7),
        (400 * DAY, "succeeded", 16, 9),
    ):
        ts = now - age
        share = Share(ts, "search", carried_tokens=300, cost=250_000_000, **tool)
        spent = model(ts, dollars, member="the-scribe")
        store(box.home, [run(ts, outcome=outcome, seconds=seconds), spent, call(ts, **tool), share])
    with visit(browser, written(box)) as page:
        assert tiles(page) == ["$7.00", "3,000", "3", "50%"]
        for count, (label, dollars, rate) in enumerate(
            [
                ("24 hours", 1, "100%"),
                ("7 days", 3, "50%"),
                ("30 days", 7, "50%"),
                ("90 days", 15, "66.7%"),
                ("All", 31, "75%"),
            ],
            1,
        ):
            choose(page, label)
            assert tiles(page) == [f"${dollars}.00", f"{count},000", str(count), rate]
            assert charted(page, "agents") == [dollars, count * 1000]
            assert rows(page, "surfaces", "Runtime")[-1] == [
                "Total",
                f"{count}0",
                f"{count}00",
                f"{count * 110}",
            ]
        assert rows(page, "agents", "Members") == [
            ["the-scribe", "5", "75%", "5 s", "9 s", "5,000", "$31.00"]
        ]
        assert rows(page, "tools", "Heaviest tools") == [["searchdocs", "5", "0", "550", "≈1,500", "≈$1.25"]]
        assert rows(page, "tools", "Heaviest servers") == [["docs", "5", "0", "550", "≈1,500", "≈$1.25"]]


def test_axes_are_kept_apart(box, browser):
    now = now_ms()
    turn = model(now, None, scope="model_turn", host="gemini-cli", input_tokens=6900)
    definition, hook = call(now, scope="tool_defs", tokens=5000), call(now, "Stop", 20, scope="hook")
    store(box.home, [model(now), call(now), turn, definition, hook])
    box.configure(prices={"nova": {"input": 1000, "output": 1000}})
    when = {"timestamp": datetime.now().astimezone().isoformat()}
    write(
        box.user / ".claude" / "projects" / "shop" / "s1.jsonl",
        reply("a", 2000, 100, content=[use("t", "Grep")], **when),
        result("t", "word " * 200, **when),
        reply("b", 2800, 100, **when),
    )
    for name in ("commands/review.md", "skills/deploy/SKILL.md", "agents/auditor.md"):
        write(box.user / ".claude" / name, "---\ndescription: one\n---\ntwo")
    with visit(browser, written(box, "--host-tools")) as page:
        assert tiles(page)[:2] == ["$1.00", "1,000"]
        assert rows(page, "tools", "Heaviest tools") == [["search", "1", "0", "110", "–", "–"]]
        assert [row[-1] for row in rows(page, "surfaces", "Runtime")] == ["110", "30", "140"]
        assert set(page.locator("#surfaces small").all_inner_texts()) == {
            "server",
            "hook",
            "command",
            "skill",
            "subagent",
        }
        assert (
            rows(page, "surfaces", "Static")[-1][-1]
            == f"≈{box.report('footprint')['totals']['total_tokens']}"
        )
        assert rows(page, "hosts", "By model")[-1][-2:] == ["5,000", "$5.00"]
        assert charted(page, "hosts") == [5, 5000]
        (grep,) = rows(page, "hosts", "Heaviest tools")
        assert grep[0] == "Grep" and grep[-1].startswith("≈$0.")
        assert rows(page, "turns", "By model")[-1][-1] == "7,000"


def test_estimates_and_unknown_prices_are_marked(box, browser):
    now = now_ms()
    events = [
        model(now, 1, member="exact"),
        model(now, 2, member="guessed", confidence=Confidence.APPROX),
        model(now, None, member="unpriced"),
        *(model(now, dollars, member="partly") for dollars in (4, None)),
        model(now, 0, member="free"),
        call(now, "approx", confidence=Confidence.APPROX),
        call(now, "unmeasured", output_tokens=None),
    ]
    store(box.home, events)
    with visit(browser, written(box)) as page:
        assert tiles(page)[:2] == ["≈$7.00+", "≈6,000"]
        costs = {row[0]: row[-1] for row in rows(page, "agents", "Members")}
        assert costs == {
            "exact": "$1.00",
            "guessed": "≈$2.00",
            "unpriced": "unknown",
            "partly": "$4.00+",
            "free": "$0.00",
        }
        assert [row[3] for row in rows(page, "tools", "Heaviest tools")] == ["≈110", "10+"]
        hatched = "all => all.map(c => c.data.filter(t => t.marker.pattern.shape.includes('/')).length)"
        assert page.locator("#agents .chart").evaluate_all(hatched) == [2, 1]  # a price does not touch tokens
        assert page.inner_text("[aria-pressed=true]") == "24 hours"


def test_names_stay_text(box, browser):
    now = now_ms()
    box.configure(budgets={"members": {MARKUP[1]: {"daily": 1}}})
    for at, name in enumerate(MARKUP):
        store(
            box.home, [run(now, name, seconds=at + 1), model(now, member=name), call(now, name, server=name)]
        )
    with visit(browser, written(box)) as page:
        assert {row[0] for row in rows(page, "agents", "Members")} == set(MARKUP)
        assert {row[0] for row in rows(page, "tools", "Heaviest servers")} == set(MARKUP)
        chart, hovered = page.locator("#agents .chart").last, set()
        for point in range(len(MARKUP)):
            chart.evaluate("(c, n) => Plotly.Fx.hover(c, [{curveNumber: 0, pointNumber: n}])", point)
            page.wait_for_function(
                "seen => !seen.includes(document.querySelector('.hovertext .line')?.textContent ?? seen[0])",
                arg=["", *hovered],
            )
            hovered.add(page.locator(".hovertext .line").first.text_content())
            assert page.locator("main a, main img, main script").count() == 0
        assert hovered == {name if len(name) <= 40 else name[:39] + "…" for name in MARKUP}
        assert page.title() == "agenthood"


def test_light_dark_and_narrow(box, browser):
    furnish(box, runs=150)
    store(box.home, [run(now_ms(), "w" * 120), call(now_ms(), "t" * 120, 10**6, server="s" * 120)])
    file = written(box)
    brightness = (
        "c => getComputedStyle(c)[c.matches('text') ? 'fill' : 'backgroundColor']"
        ".match(/\\d+/g).slice(0, 3).reduce((a, b) => +a + +b) / 3"
    )
    with visit(browser, file, width=360) as page:
        overflow = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth + 1).length"
        assert page.locator("html, .card, .scroll").evaluate_all(overflow) == 0
        assert page.locator(".chart .main-svg:first-child").count() == 5
        for scheme, sign in (("light", 1), ("dark", -1)):
            page.emulate_media(color_scheme=scheme)
            page.wait_for_function(
                f"sign => {{ const of = {brightness}, one = (s) => document.querySelector(s);"
                "return one('.ytick text') && sign * (of(one('.card')) - of(one('.ytick text'))) > 120 }",
                arg=sign,
            )


def test_the_file_is_self_contained_and_holds_no_path(box):
    furnish(box, runs=20)
    html = written(box).read_text()
    assert "default-src 'none'" in html and re.search(
        r"Copyright [\d-]+, Plotly, Inc.\n.*\n.*MIT license", html
    )
    assert str(box.root) not in html and sys.prefix not in html


def test_it_agrees_with_status_and_stays_small_with_many_names(box):
    fill(box.home, runs=300, days=300)
    now = now_ms()
    for make in (
        lambda n: run(now, f"m{n}"),
        lambda n: model(now, member=f"m{n}"),
        lambda n: call(now, f"t{n}"),
    ):
        store(box.home, map(make, range(1500)))
    data, status = data_of(written(box)), box.report("status")["totals"]
    agents = data["ranges"][-1]["agents"]
    for key in ("runs", "failed", "success_rate", "total_tokens", "cost_usd"):
        assert agents["totals"][key] == status[key]
    assert sum(sum(series["tokens"]) for series in agents["spend"]["series"]) == status["total_tokens"]
    assert len(agents["members"]["rows"]) + agents["members"]["more"] == 1505
    assert len(json.dumps(data)) < 200_000 and data["notices"] == []


def test_what_was_pruned_or_imported_is_pointed_out(box, browser):
    store(
        box.home, [run(now_ms() - 100 * DAY), model(now_ms() - 100 * DAY), RunTotals(now_ms(), "old", 4, 1)]
    )
    assert data_of(written(box))["first"] == 4  # nothing is recent, so it opens on all time
    box.cli("prune", "--older-than", "90d")
    with visit(browser, written(box)) as page:
        assert "6 of the runs and 1 of the model calls" in page.inner_text(".notice")


def test_days_are_local(box):
    midnight = now_ms() // DAY * DAY - 2 * DAY - 345 * 60_000  # in Kathmandu
    store(box.home, [model(midnight - 1, 1), model(midnight, 2)])
    spend = data_of(written(box, env={"TZ": "<+0545>-5:45"}))["ranges"][1]["agents"]["spend"]
    day = datetime(1970, 1, 1) + timedelta(days=midnight // DAY + 1)
    assert {
        start: cost for start, cost in zip(spend["starts"], spend["series"][0]["cost"], strict=True) if cost
    } == {
        f"{day - timedelta(1):%Y-%m-%d} 00:00": 1,
        f"{day:%Y-%m-%d} 00:00": 2,
    }


@given(
    st.lists(
        st.tuples(st.integers(-DAY, 9000 * DAY), st.sampled_from("abcdefghij"), st.integers(1, 99)),
        min_size=1,
    )
)
def test_bars_add_up_and_their_number_is_bounded(spent):
    now = int(time.mktime((2026, 3, 29, 12, 7, 0, 0, 0, -1))) * 1000
    points = [timeline.Point(now - age, name, 0, tokens, 0, 0) for age, name, tokens in spent]
    first = min(now, *(point.ts for point in points))
    spans = timeline.ranges(first, now)
    assert spans[-1].starts[0] <= first
    for span in spans:
        series = timeline.stack(points, span)["series"]
        assert sum(sum(each["tokens"]) for each in series) == sum(
            p.tokens for p in points if p.ts >= span.since
        )
        assert len(span.starts) <= timeline.MAX_BARS and len(series) <= timeline.MAX_SERIES + 1


def test_where_it_writes(box):
    assert box.cli("dashboard", "--out", "-").stdout.startswith("<!doctype html>")
    assert "cannot write" in box.cli("dashboard", "--out", "missing/page.html", code=1).stderr
    (box.work / "kept.html").write_text("before")
    box.configure(metricsExport={"type": "carrier-pigeon"})
    assert "metricsExport.type" in box.cli("dashboard", "--out", "kept.html", code=1).stderr
    assert [(path.name, path.read_text()) for path in box.work.iterdir()] == [("kept.html", "before")]


def test_open_hands_the_file_to_the_browser(box):
    opener = box.script("import sys; open('opened', 'w').write(sys.argv[1])")
    file = written(box, "--open", env={"BROWSER": f"{sys.executable} {opener} %s"})
    assert (box.work / "opened").read_text() == file.as_uri()
