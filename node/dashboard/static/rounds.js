// What each round cost, and one round's verdicts, model and transactions.

import { download, get } from "./api.js";
import { phaseBars } from "./charts.js";
import { badge, byId, element, facts, hash, muted, name, show, table } from "./dom.js";
import { METRICS, bytes, compact, leadingMetric, number, time, total, whole } from "./format.js";
import { verdict } from "./grid.js";
import { pageButtons } from "./pages.js";

export async function rounds(picture) {
  const { path, run, page, rounds, choices, choose } = picture;
  const empty = "No round has ended yet.";
  phaseBars("seconds-chart", { rounds, measure: "seconds", format: number, empty });
  phaseBars("bytes-chart", { rounds, measure: "bytes", format: bytes, empty });
  phaseBars("gas-chart", { rounds, measure: "gas", format: compact, empty });

  const save = () => download(`${path}/updates.csv`, `run-${run.run}-updates.csv`);
  show("round-pages", pageButtons(picture), element("button", { "data-key": "csv", "data-run": run.run, onclick: save }, "Download CSV"));
  byId("round-detail").hidden = !rounds.length;
  if (!rounds.length) return show("round-table", muted("No round has started yet."));

  const chosen = choices.round ?? rounds.at(-1).round;
  show("round-table", roundTable(run, page.items, chosen, choose));
  show("round-detail", detail(run, await get(`${path}/rounds/${chosen}`)));
}

function roundTable(run, newestFirst, chosen, choose) {
  const metric = leadingMetric(run);
  const open = (round) => {
    choose({ round });
    byId("round-detail").scrollIntoView({ block: "nearest" });
  };
  const button = ({ round }) =>
    element("button", { "data-key": round, "aria-label": `Show round ${round}`, "aria-pressed": `${round === chosen}`, onclick: () => open(round) }, round);
  return table(
    {
      Round: button,
      Outcome: (round) => badge(round.outcome ?? round.phase),
      "Accepted#": accepted,
      [`${METRICS[metric].title}#`]: (round) => METRICS[metric].format(round.metrics[metric]),
      "Loss#": (round) => number(round.metrics.loss),
      "Seconds#": (round) => whole(total(round, "seconds")),
      "Bytes#": (round) => bytes(total(round, "bytes")),
      "Gas#": (round) => compact(total(round, "gas")),
      Model: (round) => (round.model ? hash(round.model) : "–"),
    },
    newestFirst,
  );
}

function accepted({ phase, accepted, updates }) {
  const asked = updates.filter(({ state }) => state !== "not-sampled");
  return ["train", "check"].includes(phase) ? "–" : `${accepted.length} of ${asked.length}`;
}

function detail(run, round) {
  const metric = leadingMetric(run);
  const names = (list) => (list.length ? list.map((each, at) => [at > 0 && ", ", name(each)]) : "–");
  const scrolling = (label, content) => element("div.scroll.tall", { tabindex: 0, role: "group", "aria-label": label, "data-key": label }, content);
  const updates = {
    Trainer: (update) => name(update.trainer),
    Update: (update) => badge(update.state, verdict(update)),
    "Norm#": (update) => number(update.norm),
    [`${METRICS[metric].title}#`]: (update) => METRICS[metric].format(update.metrics[metric]),
    "Loss#": (update) => number(update.metrics.loss),
    Reason: (update) => update.reason + (update.strike ? " (a strike)" : ""),
  };
  const transactions = {
    "Block#": ({ block }) => whole(block),
    Phase: ({ phase }) => (["train", "check", "open"].includes(phase) ? phase : "afterwards"),
    Event: ({ event }) => event,
    Hash: (transaction) => element("code", {}, transaction.hash),
  };
  return [
    element("div.heading", {}, element("h2", {}, `Round ${round.round}`), badge(round.outcome ?? round.phase)),
    round.reason && muted(`${round.reason[0].toUpperCase()}${round.reason.slice(1)}.`),
    facts({
      Started: time(round.started_at),
      "Norm bound": number(round.bound),
      "Learning rate": number(round.learning_rate),
      "Checked by": names(round.checkers),
      "Voted by": names(round.voters),
    }),
    facts({ "Model hash": round.model ? element("code", {}, round.model) : round.outcome ? "No new model" : "Not yet" }),
    scrolling("Updates", table(updates, round.updates)),
    element("h3", {}, `Transactions (${round.transactions.length})`),
    scrolling("Transactions", table(transactions, round.transactions)),
  ];
}
