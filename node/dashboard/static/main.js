// Keeps the page in step with the server. Each view is a function of what was read and what the user chose.

import { Refusal, get, listen, takeToken } from "./api.js";
import { badge, byId, element, hash, muted, prose, select, show } from "./dom.js";
import { explanations } from "./explanations.js";
import { whole } from "./format.js";
import { members } from "./members.js";
import { overview } from "./overview.js";
import { ROUNDS_PER_PAGE } from "./pages.js";
import { rounds } from "./rounds.js";

const VIEWS = { overview, rounds, members, explanations };
// Events prompt a reading at once. The timer notices an outage, and the gas that comes after the events.
const POLL_MILLISECONDS = 3000;
const SHORTEST_PAUSE_MILLISECONDS = 400;
const MOST_RUNS_OFFERED = 200;

let choices = { run: "current" };
let wake = () => {};
let isStale = true;

function refresh() {
  isStale = true;
  wake();
}

function choose(changes) {
  choices = "run" in changes ? changes : { ...choices, ...changes };
  refresh();
}

async function readAndDraw() {
  const chosen = choices;
  const federation = await get("v1/federation");
  const view = Object.keys(VIEWS).find((each) => location.hash === `#${each}`) ?? "overview";
  show("federation", "Federation ", hash(federation.address), ` on chain ${federation.chain_id}, block ${whole(federation.block)}`);
  if (!federation.runs) return drawEmpty(view, await get("v1/status"), federation);

  const path = `v1/runs/${chosen.run === "current" ? federation.runs : Math.min(chosen.run, federation.runs)}`;
  const [run, status, page] = await Promise.all([
    get(path),
    get(`${path}/status`),
    get(`${path}/rounds?order=newest&limit=${ROUNDS_PER_PAGE}&offset=${chosen.offset ?? 0}`),
  ]);
  const numbers = Array.from({ length: Math.min(federation.runs, MOST_RUNS_OFFERED) }, (_, at) => federation.runs - at);
  const options = numbers.map((number, at) => [at ? number : "current", `Run ${number}`]);
  show("run-choice", select("Run", options, chosen.run, (value) => choose({ run: value })));
  reveal(view, view);
  await VIEWS[view]({ path, run, status, page, rounds: page.items.toReversed(), choices: chosen, choose });
}

function drawEmpty(view, status, federation) {
  reveal(view, "empty");
  show("run-choice");
  show("empty", element("h2", {}, "No run yet"), element("p", {}, prose(status.summary)), muted(`Members so far: ${federation.members}.`));
}

function reveal(view, section) {
  for (const id of ["empty", ...Object.keys(VIEWS)]) byId(id).hidden = id !== section;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
}

function diagnose(error) {
  if (!(error instanceof Refusal)) return ["offline", "The server does not answer.", "Check that `fedseal serve` is running."];
  if (error.status === 401) return ["locked", "This server needs its token.", "Open the whole address that it printed, which ends in #token=…"];
  return [error.status === 503 ? "chain down" : "failed", "What you see may be out of date.", error.message];
}

function drawConnection(error) {
  const [state, title, advice] = error ? diagnose(error) : ["live"];
  show("connection", badge(state));
  show("alert", error && element("p.notice", {}, element("strong", {}, title), " ", prose(advice)));
}

async function follow() {
  const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  for (;;) {
    isStale = false;
    if (!document.hidden) {
      const results = await Promise.allSettled([readAndDraw(), get("health")]);
      drawConnection(results.find(({ reason }) => reason)?.reason);
    }
    if (!isStale) await Promise.race([sleep(POLL_MILLISECONDS), new Promise((resolve) => (wake = resolve))]);
  }
}

let newsTimer = null;
function onNews() {
  newsTimer ??= setTimeout(() => {
    newsTimer = null;
    refresh();
  }, SHORTEST_PAUSE_MILLISECONDS);
}

addEventListener("hashchange", () => {
  takeToken();
  refresh();
});
document.addEventListener("visibilitychange", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
takeToken();
listen(onNews);
follow();
