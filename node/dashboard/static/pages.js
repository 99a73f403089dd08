// Steps through a run that has more rounds than fit on a page.

import { element } from "./dom.js";

export const ROUNDS_PER_PAGE = 100;

export function pageButtons({ page, choices: { offset = 0 }, choose }) {
  const button = (text, target) =>
    element("button", { "data-key": text, "data-offset": target, disabled: target === null, onclick: () => choose({ offset: target }) }, text);
  if (page.total <= ROUNDS_PER_PAGE) return [];
  return [button("Older", page.next_offset), button("Newer", offset ? offset - ROUNDS_PER_PAGE : null)];
}
