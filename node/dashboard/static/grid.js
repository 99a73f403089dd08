// Trainers by rounds. The grid is one tab stop, and arrow keys move within it.

import { badge, byId, element, look, muted, name, show } from "./dom.js";
import { pageButtons } from "./pages.js";

const LEGEND = ["accepted", "refused", "late", "declined", "submitted", "awaited", "not-sampled"];
const SETBACKS = ["refused", "late", "declined"];
const SETBACKS_SHOWN = 5;
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

let tabStop = null;

export function grid(picture) {
  const { rounds } = picture;
  const box = byId("grid");
  const wasAtEnd = box.scrollLeft + box.clientWidth >= box.scrollWidth - 1;
  show("grid-pages", pageButtons(picture));
  show("grid", rounds.length ? matrix(rounds) : muted("No round has started yet."));
  if (wasAtEnd) box.scrollLeft = box.scrollWidth;
  show("grid-legend", rounds.length > 0 && LEGEND.map((state) => badge(state)));
  show("setbacks", rounds.length > 0 && setbacks(rounds));
  const focused = box.querySelector(":focus");
  show("grid-detail", focused?.title);
}

function matrix(rounds) {
  const isShown = rounds.some(({ round, updates }) => round === tabStop?.round && updates[tabStop.position]);
  const stop = isShown ? tabStop : { round: rounds.at(-1).round, position: 0 };
  const line = ({ trainer }, position) =>
    element(
      "tr",
      {},
      element("th", { scope: "row", title: trainer }, name(trainer)),
      rounds.map((round) => element("td", {}, cell(round, position, stop))),
    );
  const head = [element("th", {}, "Round"), rounds.map(({ round }) => element("th", { scope: "col" }, round))];
  return element(
    "table.matrix",
    { role: "grid", "aria-label": "Each trainer's update in each round", onkeydown: move },
    element("thead", {}, element("tr", {}, head)),
    element("tbody", {}, rounds[0].updates.map(line)),
  );
}

function cell({ round, updates }, position, stop) {
  const update = updates[position];
  const { tone, sign } = look(update.state);
  const sentence = `${update.trainer}, round ${round}: ${verdict(update)}; ${update.reason}.`;
  const onfocus = ({ target }) => {
    tabStop = { round, position };
    byId("grid").querySelector("[tabindex='0']").tabIndex = -1;
    target.tabIndex = 0;
    show("grid-detail", sentence);
  };
  const tabindex = round === stop.round && position === stop.position ? 0 : -1;
  const attributes = { "data-key": `${round}-${position}`, "aria-label": sentence, title: sentence, tabindex };
  // Safari does not focus a button that is tapped.
  return element(`button.${tone}`, { ...attributes, onfocus, onclick: ({ target }) => target.focus() }, sign);
}

function move(event) {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  const [down, across] = ARROWS[event.key];
  byId("grid").querySelector(`[data-key="${tabStop.round + across}-${tabStop.position + down}"]`)?.focus();
}

export const verdict = ({ state, verdict }) => (state === "refused" ? `refused as ${verdict}` : look(state).word);

function setbacks(rounds) {
  const all = rounds.flatMap(({ round, updates }) =>
    updates.filter(({ state }) => SETBACKS.includes(state)).map((update) => ({ round, ...update })),
  );
  const item = (update) =>
    element(
      "li",
      {},
      badge(update.state, update.verdict),
      element("span", {}, element("strong", {}, name(update.trainer)), `, round ${update.round}: ${update.reason}`),
    );
  if (!all.length) return muted("No update was refused or late in these rounds.");
  return element("ul.setbacks", { "aria-label": "The latest setbacks" }, all.slice(-SETBACKS_SHOWN).reverse().map(item));
}
