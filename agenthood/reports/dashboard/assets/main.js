// Draw the chosen range. The choice is kept in the address, as in #7-days.

const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const anchor = (label) => `#${label.toLowerCase().replace(" ", "-")}`;
const notices = () => data.notices.map((text) => element("p.notice", text));

function draw(label) {
  const view = data.ranges.find((each) => each.label === label);
  const problems = [...data.problems, ...view.agents.problems, ...(view.hosts?.problems ?? [])].sort((a, b) => b.serious - a.serious);
  const options = [view.options, data.options].filter(Boolean).join(" ");
  document.getElementById("dates").replaceChildren(`${view.dates} ${data.zone} `, code(options));
  const sections = [notices(), costs(view, problems), whatIsWrong(problems, data.budgets), whatToChange(view), breakdowns(view, data.extensions)];
  main.replaceChildren(...sections.flat().filter(Boolean));
  if (document.body.dataset.drawn) history.replaceState(null, "", anchor(label));
  document.body.dataset.drawn = label;
}

if (data.ranges.length) {
  const labels = data.ranges.map((each) => each.label);
  const chosen = labels.find((label) => anchor(label) === location.hash) ?? data.first;
  document.getElementById("ranges").append(...choices(labels, chosen, draw));
} else {
  main.replaceChildren(...notices(), nextSteps());
  document.body.dataset.drawn = "nothing";
}
