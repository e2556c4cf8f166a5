// Charts are drawn once their place on the page has a size.

const undrawn = [];
const OTHERS = "all others";
// Plotly reads a few tags in its labels, and these entities.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const clipped = (text) => literal([...text].length > 40 ? `${[...text].slice(0, 39).join("")}…` : text);

function chart(label, traces, xaxis, yaxis) {
  const node = element("div.chart");
  node.setAttribute("role", "img");
  node.setAttribute("aria-label", label);
  const axis = { fixedrange: true, automargin: true, gridcolor: theme("line"), zerolinecolor: theme("line") };
  const layout = {
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ticklabelstandoff: 6, ...yaxis },
    margin: { l: 8, r: 12, t: 6, b: 8 },
    font: { color: theme("soft"), size: 11, family: getComputedStyle(document.body).fontFamily },
    hoverlabel: { bgcolor: theme("card"), bordercolor: theme("line"), font: { color: theme("text") } },
    paper_bgcolor: theme("card"),
    plot_bgcolor: theme("card"),
    barmode: "stack",
    bargap: 0.22,
    hovermode: "closest",
    showlegend: false,
  };
  undrawn.push(() => Plotly.newPlot(node, traces, layout, { displayModeBar: false, responsive: true }));
  return node;
}

function overTime(title, stack, key, colourOf) {
  const series = stack.series.filter((each) => each[key].some(Boolean));
  const heading = `${title} per ${stack.step}`;
  if (!series.length) return card(heading, note(stack.series.length ? "No known cost." : "Nothing in this range."));
  const show = key === "cost" ? dollars : count;
  const hourly = stack.step === "hour";
  const doubtful = (each) => each.estimated.map((is, at) => is || (key === "cost" && each.unpriced[at]));
  const traces = series.map((each) => ({
    type: "bar",
    x: stack.starts,
    y: each[key],
    marker: {
      color: colourOf(each.name),
      line: { width: 0 },
      pattern: { shape: doubtful(each).map((is) => (is ? "/" : "")), fillmode: "overlay", fgcolor: theme("card"), size: 5 },
    },
    hoverinfo: "text",
    hovertext: each[key].map((value, at) => {
      const figure = (each.estimated[at] ? "≈" : "") + show(value) + (key === "cost" && each.unpriced[at] ? "+" : "");
      return `${clipped(each.name ?? OTHERS)}: <b>${figure}</b><br>${stack.starts[at].slice(0, hourly ? 16 : 10)}`;
    }),
  }));
  const long = stack.starts[0].slice(0, 4) < stack.starts.at(-1).slice(0, 4) && stack.step !== "day";
  const xaxis = { type: "date", showgrid: false, nticks: 7, tickformat: hourly ? "%H:%M" : long ? "%b %Y" : "%b %-d" };
  const tallest = Math.max(...stack.starts.map((_, at) => series.reduce((sum, each) => sum + each[key][at], 0)));
  const yaxis = key === "cost" ? { tickformat: tallest >= 6 ? "$,.0f" : tallest >= 0.06 ? "$.2f" : "$~f" } : {};
  const legend = series.map((each) => element("span", named(each.name ?? OTHERS, "", colourOf(each.name))));
  if (series.flatMap(doubtful).some(Boolean)) {
    legend.push(element("span", `▨ partly estimated${key === "cost" ? " or unpriced" : ""}`));
  }
  return card(heading, chart(heading, traces, xaxis, { nticks: 6, ...yaxis }), element("div.legend", legend));
}

function successAndLatency(members, colourOf) {
  const rows = members.filter((row) => row.success_rate != null);
  if (!rows.length) return note("No run succeeded or failed in this range.");
  const busiest = Math.max(...rows.map((row) => row.runs));
  const lowest = Math.min(0.95, ...rows.map((row) => row.success_rate));
  const seconds = rows.map((row) => row.p50_ms / 1000);
  const slowest = Math.max(0.001, ...seconds);
  const trace = {
    type: "scatter",
    mode: "markers",
    x: seconds,
    y: rows.map((row) => row.success_rate),
    cliponaxis: false,
    marker: {
      color: rows.map((row) => colourOf(row.name)),
      size: rows.map((row) => 9 + 19 * Math.sqrt(row.runs / busiest)),
      opacity: 0.9,
      line: { color: theme("card"), width: 1.5 },
    },
    hoverinfo: "text",
    hovertext: rows.map(
      (row) => `${clipped(row.name)}<br><b>${percent(row.success_rate)}</b> of ${some(row.runs, "run")}, ${duration(row.p50_ms)}`,
    ),
  };
  const room = (1 - lowest) * 0.12;
  return chart(
    "Success rate against median run time",
    [trace],
    { title: { text: "Median run time (a larger circle has more runs)", font: { size: 11 } }, ticksuffix: " s", exponentformat: "none", range: [-0.05 * slowest, 1.1 * slowest] },
    { tickformat: ".0%", nticks: 6, range: [lowest - room, 1 + room] },
  );
}
