// Builds the page from nodes, never from markup, so that members' and columns' names stay text.

export const byId = (id) => document.getElementById(id);

const flatten = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `element("td.number", {title: "…", onclick}, ...children)` */
export function element(description, attributes = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  node.append(...flatten(children));
  return node;
}

/** Replaces a container's content if it differs, and keeps the focus on the control with the same data-key. */
export function show(id, ...children) {
  const container = byId(id);
  const draft = container.cloneNode();
  draft.append(...flatten(children));
  if (draft.isEqualNode(container)) return;
  const focused = container.contains(document.activeElement) && document.activeElement.dataset.key;
  const scrolls = [...container.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  container.replaceChildren(...draft.childNodes);
  container.querySelectorAll(".scroll").forEach((box, at) => box.scrollTo(...(scrolls[at] ?? [0, 0])));
  if (focused) container.querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
}

/** A name may be written right to left, and must not reorder the words around it. */
export const name = (text) => element("bdi", {}, text);

export const muted = (...children) => element("p.muted", {}, children);

/** The server's sentences put commands in backticks. */
export const prose = (text) => text.split(/`(fedseal [^`]+)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));

export const hash = (text) => element("code", { title: text }, `${text.slice(0, 10)}…${text.slice(-4)}`);

/** `columns` maps each heading to a function of the row. A heading that ends in # is a column of numbers. */
export function table(columns, rows) {
  const cell = (tag, heading) => (heading.endsWith("#") ? `${tag}.number` : tag);
  const entries = Object.entries(columns);
  const head = entries.map(([heading]) => element(cell("th", heading), { scope: "col" }, heading.replace("#", "")));
  const line = (row) => element("tr", {}, entries.map(([heading, read]) => element(cell("td", heading), {}, read(row))));
  return element("table", {}, element("thead", {}, element("tr", {}, head)), element("tbody", {}, rows.map(line)));
}

export function facts(entries) {
  const fact = ([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value));
  return element("dl.facts", {}, Object.entries(entries).map(fact));
}

/** `options` holds pairs of a value and its text. */
export function select(label, options, chosen, onChange) {
  const option = ([value, text]) => element("option", { value, selected: String(value) === String(chosen) }, text);
  const attributes = { "aria-label": label, "data-key": label, onchange: (event) => onChange(event.target.value) };
  return element("select", attributes, options.map(option));
}

// Each state has a sign and a word as well as a colour.
const STATES = {
  good: { accepted: "✓", updated: "✓", voted: "✓", checked: "✓", ready: "✓", done: "✓", live: "●" },
  bad: { refused: "✕", void: "✕", failed: "✕", offline: "✕", "chain down": "✕" },
  warning: { late: "!", absent: "!", declined: "–", suspended: "⊘", locked: "!", paused: "II", waiting: "!" },
  busy: { submitted: "↑", train: "…", check: "…", open: "…", collect: "…", unmask: "…" },
  pending: { awaited: "…" },
  quiet: { "not-sampled": "·", "cut-short": "■", stopped: "■", reading: "·" },
};

export function look(state) {
  const tone = Object.keys(STATES).find((each) => state in STATES[each]);
  return { tone: tone ?? "warning", sign: STATES[tone]?.[state] ?? "!", word: state.replaceAll("-", " ") };
}

export function badge(state, text) {
  const { tone, sign, word } = look(state);
  return element(`span.badge.${tone}`, {}, element("span", { "aria-hidden": "true" }, sign), text ?? word);
}
