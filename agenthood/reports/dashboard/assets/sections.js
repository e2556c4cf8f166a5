// Each section is an axis of its own, and no figure is added across sections.

const hasRows = (...lists) => lists.some((list) => list && list.rows.length);
const namesIn = (...lists) => lists.flat().map((each) => each.name);
const spendCharts = (spend, colourOf) =>
  pair(overTime("Cost", spend, "cost", colourOf), overTime("Tokens", spend, "tokens", colourOf));
const carriedWeight = (row) => (row.total_tokens ?? 0) + (row.carried_tokens ?? 0);

function agents(view, everything, budgets) {
  const { totals, members, spend } = view;
  const colourOf = palette(namesIn(spend.series, members.rows), namesIn(everything.spend.series, everything.members.rows));
  const columns = [
    ["Member", (row) => named(row.name, "", colourOf(row.name))],
    ["Runs", (row) => count(row.runs)],
    ["Success", (row) => element(row.success_rate != null && row.success_rate < 0.9 ? "span.bad" : "span", percent(row.success_rate))],
    ["p50", (row) => duration(row.p50_ms), "wide"],
    ["p95", (row) => duration(row.p95_ms), "wide"],
    ["Tokens", tokens, "wide"],
    ["Cost", cost],
  ];
  const unpriced = totals.unpriced_calls ? `, ${whole(totals.unpriced_calls)} unpriced` : "";
  const guessed = totals.estimated_calls ? `${some(totals.estimated_calls, "call")} estimated` : "as providers reported";
  return section(
    "agents",
    "Your agents",
    "Runs, and the model calls that agenthood metered in your own programs.",
    element(
      "div.tiles",
      tile("Cost", cost(totals), some(totals.model_calls, "model call") + unpriced),
      totals.model_calls ? tile("Tokens", tokens(totals), guessed) : tile("Tokens", NOTHING, "none metered"),
      tile("Runs", count(totals.runs), `by ${some(members.rows.length + members.more, "member")}`),
      tile("Success rate", percent(totals.success_rate), `${whole(totals.failed)} failed`),
      budgets.map(budget),
    ),
    everything.totals.model_calls
      ? spendCharts(spend, colourOf)
      : note("For cost and tokens, call ", element("code", "agenthood.instrument()"), " in your program."),
    pair(
      card("Success rate and latency", successAndLatency(members.rows, colourOf)),
      card("Members", table(members, columns)),
    ),
  );
}

function budget(row) {
  const title = [row.period === "daily" ? "Today's budget" : "This month's budget", row.name !== "(all)" && [": ", element("bdi", row.name)]];
  const kind = row.passed ? ".bad" : "";
  const used = element(`span${kind}`, row.limit_usd ? percent(row.used) : row.passed ? "over" : NOTHING);
  return tile(title.flat(), used, `${dollars(row.cost_usd)} of ${dollars(row.limit_usd)}`, element("div.track", meter(row.used, kind)));
}

function toolTable(heading, list) {
  const columns = [
    [heading, (row) => named(row.name, row.server)],
    ["Calls", (row) => count(row.calls), "wide"],
    ["Errors", (row) => count(row.errors), "wide"],
    ["Tokens", tokens],
    ["Carried", (row) => about(count(row.carried_tokens))],
    ["Cost share", (row) => about(dollars(row.cost_usd))],
  ];
  return table(list, columns, { weight: carriedWeight });
}

function tools(view) {
  return section(
    "tools",
    "Tools and servers",
    "Carried tokens are results that later model calls paid for again. A cost share is a part of the cost above, never an addition.",
    pair(card("Heaviest tools", toolTable("Tool", view.tools)), card("Heaviest servers", toolTable("Server", view.servers))),
  );
}

function surfaces({ runtime, static: fixed }) {
  const name = ["Name", (row) => named(row.name, row.surface)];
  const figure = (heading, key, ...wide) => [heading, (row) => tokens(row, key), ...wide];
  const draw = (list, ...columns) =>
    table(list, [name, ...columns, figure("Tokens", "total_tokens")], { weight: (row) => row.total_tokens, total: list.totals });
  return section(
    "surfaces",
    "Five surfaces",
    "What extensions cost a coding agent. Traffic and static sizes have separate totals.",
    pair(
      card("Runtime: servers and hooks", draw(runtime, figure("In", "input_tokens", "wide"), figure("Out", "output_tokens"))),
      card(
        "Static: commands, skills and subagents",
        hasRows(fixed)
          ? [draw(fixed, figure("Always", "always_loaded_tokens"), figure("On use", "on_use_tokens")), note("Sizes on disk now, whatever the range.")].flat()
          : note("None was found for this project or user."),
      ),
    ),
  );
}

function usageTable(list, priced) {
  const columns = [
    ["Model", (row) => named(row.model, row.name)],
    ["Turns", (row) => count(row.calls), "wide"],
    ["Input", (row) => count(row.input_tokens), "wide"],
    ["Cache read", (row) => count(row.cache_read_tokens), "wide"],
    ["Cache write", (row) => count(row.cache_write_tokens), "wide"],
    ["Output", (row) => count(row.output_tokens), "wide"],
    ["Tokens", tokens],
  ];
  return table(list, priced ? [...columns, ["Cost", cost]] : columns, { weight: (row) => row.total_tokens, total: list.totals });
}

function hosts({ spend, models, tools }, everything) {
  const colourOf = palette(namesIn(spend.series), namesIn(everything.spend.series));
  return section(
    "hosts",
    "Coding agents",
    "Whole conversations, from the hosts' own logs. Cost is what the tokens come to at API prices, whatever plan you are on.",
    spendCharts(spend, colourOf),
    card("By model", usageTable(models, true)),
    tools
      ? card("Heaviest tools in these conversations", toolTable("Tool", tools))
      : note("For each tool's share of this cost, run ", element("code", "agenthood dashboard --host-tools"), "."),
  );
}

function turns(list) {
  const explanation = "The hosts' logs hold the same turns, so these are never added to them.";
  return section("turns", "Turns reported to hooks", explanation, card("By model", usageTable(list, false)));
}

function nextSteps(title) {
  const step = (heading, text, code) => card(heading, note(text), element("code", code));
  return section(
    "next",
    title,
    ["Do one of these, then run ", element("code", "agenthood dashboard"), " again."],
    element(
      "div.steps",
      step("Run any program as a member", "Records its outcome and its time.", "agenthood run my-agent -- \\\n  python agent.py"),
      step("Meter a Python agent", "Adds the tokens and cost of its model calls.", 'agenthood.instrument()\nwith agenthood.run("my-agent"): ...'),
      step("Wrap a coding agent's extensions", "Measures its MCP servers and hooks.", "agenthood install --dry-run\nagenthood install"),
    ),
    note("Expected figures here? ", element("code", "agenthood doctor"), " shows which home is read, and checks the set-up."),
  );
}
