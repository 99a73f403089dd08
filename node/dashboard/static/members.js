// Each member's rewards, strikes and reputation, and the terms that govern them.

import { lines } from "./charts.js";
import { badge, element, facts, hash, name, show, table } from "./dom.js";
import { coins, duration, number, whole } from "./format.js";

export function members({ run, rounds }) {
  show("standings", standings(run));
  const judged = rounds.filter(({ round, phase }) => round > 0 && phase === "ended");
  const isDirected = run.members.some(({ reputation }) => reputation !== null);
  lines("norm-chart", {
    title: "Norm",
    rounds: judged,
    main: { label: "Bound", read: ({ bound }) => bound },
    perSite: ({ norm }) => norm || null,
    format: number,
    logarithmic: true,
    empty: "No update has been judged yet.",
  });
  lines("reputation-chart", {
    title: "Reputation",
    rounds: judged,
    perSite: ({ reputation }) => reputation,
    format: number,
    empty: isDirected ? "No update has been scored yet." : "This run names no reference set, so it keeps no reputations.",
  });
  show(
    "terms",
    facts({
      "Run hash": hash(run.hash),
      "Reward pool": coins(run.pool),
      "Validators to open a sum": run.threshold,
      "Fewest updates in a sum": run.min_contributors,
      "Trainers in a round": run.sample_size,
      "Time to train": duration(run.train_seconds),
    }),
  );
}

function standings(run) {
  const most = Math.max(...run.members.map(({ earned }) => Number(earned)));
  const meter = ({ earned }) => most > 0 && element("progress", { value: Number(earned) / most, "aria-hidden": "true" });
  return table(
    {
      Member: (member) => element("strong", { title: member.account }, name(member.name)),
      Standing: standing,
      "Strikes#": ({ strikes, samples }) => (samples === null ? "–" : `${strikes} of ${run.strike_limit}`),
      "Reputation#": ({ reputation }) => number(reputation),
      "Earned#": (member) => [coins(member.earned), meter(member)],
      "Points#": (member) => whole(member.trainer_points + member.validator_points),
      "Samples#": ({ samples }) => whole(samples),
      Roles: ({ roles, required }) => roles.join(", ") + (required ? " (required)" : ""),
    },
    run.members,
  );
}

function standing({ roles, present, returns_at }) {
  if (returns_at !== null) return badge("suspended", `suspended until round ${returns_at}`);
  if (roles.every((role) => role === "auditor")) return badge("reading");
  return present ? badge("ready", "present") : badge("absent");
}
