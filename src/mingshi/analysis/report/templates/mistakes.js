// Only a page of rows exists at a time, and users' text enters the page only as text nodes.
const PAGE = 100;
const byId = (id) => document.getElementById(id);
const mistakes = JSON.parse(byId("data").textContent).map(([place, kind, labels, gold, predicted]) => ({
  place, kind, labels, gold, predicted, text: gold.map(([text]) => text).join(""),
}));
let matching = [];
let first = 0;

function element(name, className, ...children) {
  const node = document.createElement(name);
  node.className = className;
  node.append(...children);
  return node;
}

function sentence(side, pieces) {
  const nodes = pieces.map(([text, inside, ending]) =>
    inside ? element("mark", side, text, ...ending.map((label) => element("small", "", label))) : text);
  return [element("dt", "", side), element("dd", "", ...nodes)];
}

function row({ place, kind, gold, predicted }) {
  const heading = element("p", "", element("b", "", kind), ` · document ${place}`);
  const sentences = element("dl", "", ...sentence("gold", gold), ...sentence("predicted", predicted));
  return element("li", "", heading, sentences);
}

function show(start) {
  first = start;
  const shown = matching.slice(first, first + PAGE);
  const [from, to, total] = [first + 1, first + shown.length, matching.length].map((n) => n.toLocaleString("en"));
  byId("mistakes").replaceChildren(...shown.map(row));
  byId("count").textContent = shown.length ? `${from} to ${to} of ${total}` : "None";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= matching.length;
}

function filter() {
  const [label, kind, text] = ["label", "kind", "search"].map((id) => byId(id).value);
  matching = mistakes.filter((m) =>
    (!label || m.labels.includes(label)) && (!kind || m.kind === kind) && m.text.includes(text));
  show(0);
}

function turn(pages) {
  show(first + pages * PAGE);
  byId("browser").scrollIntoView();
}

byId("filters").addEventListener("input", filter);
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
filter();
