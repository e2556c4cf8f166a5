// The page answers in order: what did it cost, what is wrong, and what should change.
// The user's own agents and coding agents are two bills, and no figure is added across them.

const FAILING = 0.1;
const name = (heading, detail = () => "") => [heading, "name", (row) => named(row.name, detail(row))];
const figure = (heading, key, show = count, wide = "") => [heading, key, (row) => show(row[key]), wide];
const TOKENS = ["Tokens", "total_tokens", tokens];
const COST = ["Cost", "cost_usd", cost];
const failures = (key, of) => ["Failed", key, (row) => alarm(count(row[key]), row[key] && row[key] >= FAILING * row[of])];

function costs({ agents, hosts }, problems) {
  const { totals } = agents;
  const states = [`${whole(totals.failed)} failed`, totals.unfinished > 0 && [", ", alarm(`${whole(totals.unfinished)} unfinished`, true)]];
  const calls = (number, unpriced) => some(number, "model call") + (unpriced ? `, ${whole(unpriced)} unpriced` : "");
  const members = [
    name("Member"),
    figure("Runs", "runs"),
    failures("failed", "runs"),
    ["Unfinished", "unfinished", (row) => alarm(count(row.unfinished), row.unfinished), "wide"],
    figure("Mean time", "duration_ms_avg", duration, "wide"),
    [...TOKENS, "wide"],
    COST,
  ];
  const own = agents.members.rows.length > 0;
  return section(
    "cost",
    "What it cost",
    "At list prices or your own, whatever plan you are on.",
    element(
      "div.tiles",
      own && tile("Your agents", cost(totals), calls(totals.model_calls, totals.unpriced_calls)),
      own && tile("Tokens", totals.model_calls ? tokens(totals) : NOTHING, totals.model_calls ? "in your agents' calls" : "none metered"),
      own && tile("Runs", count(totals.runs + totals.unfinished + totals.running), states),
      own && tile("Success rate", percent(totals.success_rate), "of runs that succeeded or failed"),
      hosts && tile("Coding agents", cost(hosts.totals), calls(hosts.totals.calls, hosts.totals.unpriced_calls)),
      tile("Problems", alarm(whole(problems.length), problems.some((each) => each.serious)), problems.length ? button("See what is wrong", () => document.getElementById("wrong").scrollIntoView()) : "none found"),
    ),
    !own && !hosts && note("Nothing was spent in this range."),
    cards(overTime("Your agents", agents.spend), table("Members", agents.members, members)),
    hosts && cards(overTime("Coding agents", hosts.spend), usageTable("Hosts", "Host", hosts.platform)),
  );
}

function whatIsWrong(problems, budgets) {
  const line = (each) => element(each.serious ? "li.serious" : "li", element("small", each.kind), element("bdi", each.name), element("span", each.text));
  const list = having(element("ul.scroll.problems", problems.map(line)), { tabindex: 0 });
  return section(
    "wrong",
    "What is wrong",
    problems.length ? "Budgets are those of today and of this month, whatever the range." : "Nothing is failing, unfinished, unpriced or over its budget.",
    problems.length > 0 && element("div.card", list),
    budgets.length > 0 && element("div.tiles.budgets", budgets.map(budget)),
  );
}

function budget(row) {
  const title = [row.period === "daily" ? "Today's budget" : "This month's budget", row.name !== "(all)" && [": ", element("bdi", row.name)]];
  const used = alarm(row.limit_usd ? percent(row.used) : row.passed ? "over" : NOTHING, row.passed);
  return tile(title, used, `${cost(row)} of ${dollars(row.limit_usd)}`, element("div.track", meter(row.used, row.passed ? ".bad" : "")));
}

const SAVINGS = {
  cache_expired: "The cache expired", cache_broken: "The cache was broken", uncached_prefix: "Never cached",
  large_result: "Large results", unused_definitions: "Loaded and never used", repeated_failure: "Failures, retried",
};

function whatToChange(view) {
  const bills = [["Your agents", view.agents.explained, "runs"], ["Coding agents", view.hosts?.explained, "sessions"]].filter(([, each]) => each);
  const saving = (row) => element("li", element("strong", dollars(row.cost_usd)), element("span", named(SAVINGS[row.kind] ?? row.kind, row.kind.startsWith("cache") ? "" : row.name), note(row.advice)));
  const conversation = (id) => {
    const each = data.conversations[id];
    return each && card([named(each.name, each.id), element("small", cost(each))], growth(each.turns));
  };
  return (
    bills.length > 0 &&
    section(
      "change",
      "What to change",
      "Every dollar under its cause. Savings overlap, so they do not add up.",
      bills.map(([title, { causes, savings, conversations }, noun]) => [
        card(`${title}: the bill by cause`, flameGraph(causes)),
        savings.length > 0 && card(`${title}: what would cost less`, element("ul.savings", savings.map(saving))),
        conversations.length > 0 && note(`The context, turn by turn, in the most expensive ${noun}. ! marks a cache miss, and ▾ a compaction.`),
        conversations.length > 0 && element("div.cards.small", conversations.map(conversation)),
      ]),
    )
  );
}

function callTable(title, heading, list) {
  const views = new Set(objects(list).map((row) => row.seen_by)).size > 1;
  const columns = [
    name(heading, (row) => [row.server, views && `seen by ${row.seen_by}`].filter(Boolean).join(", ")),
    figure("Calls", "calls"),
    failures("errors", "calls"),
    figure("p95", "p95_ms", duration, "wide"),
    [...TOKENS, "wide"],
    figure("Cost share", "cost_usd", (value) => about(dollars(value))),
  ];
  return table(title, list, heading === "Hook" ? columns.slice(0, -1) : columns, views && note("An agent and a server can see the same call."));
}

const usageTable = (title, heading, list, detail) => table(title, list, [name(heading, detail), figure("Model calls", "calls", count, "wide"), TOKENS, COST]);

function breakdowns({ agents, hosts }, extensions) {
  const sizes = [name("Name", (row) => row.surface), figure("Always loaded", "always_loaded_tokens"), TOKENS];
  const own = cards(
    agents.labels.map(([label, list]) => table(`By ${label}`, list, [name(label), figure("Runs", "runs"), TOKENS, COST])),
    table("Models", agents.models, [name("Model"), figure("Model calls", "model_calls"), TOKENS, COST]),
    callTable("Tools", "Tool", agents.tools),
    callTable("Servers", "Server", agents.servers),
  );
  const coding = cards(
    hosts && usageTable("Projects", "Project", hosts.project),
    hosts && usageTable("Sessions", "Session", hosts.session, (row) => [row.platform, row.project, minute(row.start)].filter(Boolean).join(", ")),
    hosts && usageTable("Models", "Model", hosts.model),
    callTable("Hooks", "Hook", agents.hooks),
    table("Turns reported to hooks", agents.turns, [name("Host", (row) => row.model), figure("Turns", "calls"), TOKENS], note("The logs hold the same turns.")),
    table("Commands, skills and subagents", extensions, sizes, note("Sizes on disk now, whatever the range.")),
  );
  return [
    own && section("agents", "Your agents in detail", "A tool's cost share is a part of the bill above, never an addition to it.", own),
    coding && section("hosts", "Coding agents in detail", "From the hosts' own logs, and from wrapped hooks.", coding),
  ];
}

const EXAMPLE = `python - <<'END'
import agenthood

@agenthood.tool
def search(query):
    return f"no results for {query}"

with agenthood.run("my-agent"):
    search("flaky test")
END`;

function nextSteps() {
  const step = (heading, text, commands) => card(heading, note(text), code(commands));
  return section(
    "next",
    "Nothing to show yet",
    ["Do one of these, then run ", code("agenthood dashboard"), " again."],
    element(
      "div.steps",
      step("Try it", "Paste this into a shell.", EXAMPLE),
      step("Meter your own agent", "Put this before its command, with no edit to the program.", "agenthood run my-agent -- python -V"),
      step("Wrap a coding agent's extensions", "See what it would wrap, then leave out --dry-run.", "agenthood install --dry-run"),
    ),
    note("Expected figures here? ", code("agenthood doctor"), " shows which home is read, and checks the set-up."),
  );
}
