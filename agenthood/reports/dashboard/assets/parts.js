// Elements. Strings only ever become text nodes, so a name is never read as markup.

function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const card = (title, ...children) => element("div.card", element("h3", title), ...children);
const pair = (...cards) => element("div.pair", ...cards);
const note = (...text) => element("p", ...text);
const dot = (colour) => styled(element("span.dot"), { background: colour });
const meter = (part, kind = "") => styled(element(`div.meter${kind}`), { width: `${Math.min(part, 1) * 100}%` });

function section(id, title, explanation, ...children) {
  const node = element("section", element("div", element("h2", title), note(explanation)), ...children);
  node.id = id;
  return node;
}

function tile(title, figure, below, ...more) {
  return element("div.card.tile", note(title), element("strong", figure), note(below), ...more);
}

// The first few names get a colour: the one they have over all time, so that the filter does not swap them.
function palette(names, overAllTime) {
  const colours = theme("series").split(/,\s*/);
  const heaviest = (list) => [...new Set(list)].filter((name) => name !== null).slice(0, colours.length);
  const [shown, usual] = [heaviest(names), heaviest(overAllTime)];
  const newcomers = shown.filter((name) => !usual.includes(name));
  const owners = colours.map((_, at) => (shown.includes(usual[at]) ? usual[at] : newcomers.shift()));
  return (name) => colours[owners.indexOf(name)] ?? theme("rest");
}

function named(name, detail, colour) {
  return [colour && dot(colour), element("bdi", name), detail && element("small", element("bdi", detail))];
}

// A column is [heading, cell, "wide"?]; wide ones give way on a narrow screen. `weight` draws a bar.
function table(list, columns, { weight, total } = {}) {
  if (!list.rows.length) return note("Nothing in this range.");
  const heaviest = weight && Math.max(...list.rows.map(weight));
  const line = (tag, content) =>
    element("tr", columns.map((column, at) => element(column[2] ? `${tag}.wide` : tag, ...content(column, at))));
  const body = list.rows.map((row) =>
    line("td", ([, cell], at) => [cell(row), at === 0 && heaviest > 0 && meter(weight(row) / heaviest)]),
  );
  const foot = total && element("tfoot", line("td", ([, cell], at) => [at ? cell(total) : "Total"]));
  const head = element("thead", line("th", ([heading]) => [heading]));
  return [
    element("div.scroll", element("table", head, element("tbody", body), foot)),
    list.more > 0 && note(`And ${whole(list.more)} lighter ones${total ? ", which are in the total" : ""}.`),
  ];
}
