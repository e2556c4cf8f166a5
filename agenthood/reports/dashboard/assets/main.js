// The time filter, and what is drawn for its choice. The choice is kept in the address.

const data = JSON.parse(document.getElementById("data").textContent);
const loaded = new Promise((resolve) => addEventListener("load", resolve));
const anchor = (range) => `#${range.label.replace(" ", "-").toLowerCase()}`;

// A section is there if it has anything in any range, so that the filter does not move things about.
function sectionsFor(range) {
  if (!range) return [nextSteps("Nothing to show yet")];
  const all = data.ranges.at(-1);
  return [
    hasRows(all.agents.members) && agents(range.agents, all.agents, data.budgets),
    hasRows(all.agents.tools) && tools(range.agents),
    hasRows(all.surfaces.runtime, all.surfaces.static) && surfaces(range.surfaces),
    hasRows(all.hosts.models) && hosts(range.hosts, all.hosts),
    hasRows(all.turns) && turns(range.turns),
    !data.recorded && nextSteps("No runs or calls are recorded yet"),
    note("≈ is an estimate. + is a lower bound: something in it has no price or size."),
  ];
}

function button(range) {
  const node = element("button", range.label);
  node.addEventListener("click", () => location.replace(anchor(range)));
  node.range = range;
  return node;
}

async function draw() {
  const chosen = data.ranges.find((range) => anchor(range) === location.hash) ?? data.ranges[data.first];
  for (const node of document.querySelectorAll("#ranges button")) node.setAttribute("aria-pressed", node.range === chosen);
  for (const node of document.querySelectorAll(".chart")) window.Plotly?.purge(node);
  undrawn.length = 0;
  const notices = data.notices.length && element("section", data.notices.map((text) => element("p.notice", text)));
  document.querySelector("main").replaceChildren(...[notices, ...sectionsFor(chosen)].filter(Boolean));
  await loaded;
  await Promise.all(undrawn.splice(0).map((plot) => plot()));
  document.body.dataset.drawn = chosen?.label ?? "";
}

document.getElementById("written").textContent = `as of ${data.written}`;
document.getElementById("ranges").append(...data.ranges.map(button));
addEventListener("hashchange", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
draw();
