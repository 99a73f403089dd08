// Is the round on time, who is missing, and is the model improving?

import { lines } from "./charts.js";
import { badge, byId, element, name, prose, show } from "./dom.js";
import { METRICS, bytes, clock, duration, leadingMetric, percent, whole } from "./format.js";
import { grid } from "./grid.js";

const PHASES = ["train", "check", "open"];
const HEADLINES = { completed: "Completed", stopped: "Stopped", "no-statistics": "Ended" };

let deadline = null;

export function overview(picture) {
  const { run, status, rounds } = picture;
  deadline = status.seconds_left === null ? null : performance.now() + 1000 * status.seconds_left;
  show("now", headline(run, status), phases(status), element("div.countdown", { id: "countdown", role: "timer" }));
  tick();
  show("summary", prose(status.summary));
  show("member-states", status.members.map(memberState));
  show("figures", figures(run, rounds));

  const trained = rounds.filter(({ round, phase }) => round > 0 && phase === "ended");
  const metric = leadingMetric(run);
  show("quality-title", METRICS[metric].title);
  scoreChart("quality-chart", metric, trained);
  scoreChart("loss-chart", "loss", trained);
  grid(picture);
}

function headline(run, status) {
  const state = HEADLINES[run.ending] ?? (run.paused ? "Running, then pausing" : "Running");
  const title =
    status.round === null
      ? "Not started"
      : status.round === 0
        ? "Scaling statistics"
        : [`Round ${status.round}`, element("span.muted", {}, ` of ${status.rounds}`)];
  const isHeld = ["waiting", "paused"].includes(status.state);
  return element("div", {}, element("p.eyebrow", {}, isHeld ? badge(status.state) : state), element("h2", {}, title));
}

function phases(status) {
  const reached = PHASES.indexOf(status.phase);
  const step = (phase, at) =>
    element(at < reached ? "li.past" : "li", { "aria-current": at === reached && "step" }, element("span", {}, at < reached ? "✓" : at + 1), phase);
  return reached >= 0 && element("ol.phases", { "aria-label": "Phases" }, PHASES.map(step));
}

function tick() {
  if (!byId("countdown")) return;
  const seconds = deadline && Math.max(0, Math.ceil((deadline - performance.now()) / 1000));
  show("countdown", deadline !== null && [element("p.eyebrow", {}, "To the deadline"), element("strong", {}, clock(seconds))]);
}
setInterval(tick, 250);

function memberState(member) {
  const who = element("div", {}, element("strong", {}, name(member.name)), element("small", {}, member.roles.join(", ")));
  return element("li", { title: member.reason }, who, badge(member.state));
}

function figures(run, rounds) {
  const figure = (title, value, note) =>
    element("div.card.figure", {}, element("p.eyebrow", {}, title), element("strong", {}, value), element("small", {}, note));
  const metric = leadingMetric(run);
  const ended = rounds.filter(({ ended_at }) => ended_at !== null);
  const seconds = ended.map((round) => round.ended_at - round.started_at).sort((a, b) => a - b);
  const count = (list) => ended.reduce((sum, round) => sum + round[list].length, 0);
  const asked = count("submitted") + count("absent");
  return [
    figure(METRICS[metric].title, METRICS[metric].format(run.metrics[metric]), "on the sites' held-out rows"),
    figure("Accepted", percent(asked ? count("accepted") / asked : null), `${whole(count("rejected"))} refused, ${whole(count("absent"))} absent`),
    figure("A round takes", duration(seconds[seconds.length >> 1]), `the median of ${ended.length}`),
    figure("An update is", bytes(run.update_bytes), "encrypted, with its key shares"),
  ];
}

function scoreChart(id, metric, rounds) {
  lines(id, {
    ...METRICS[metric],
    rounds,
    main: { label: "Overall", read: (round) => round.metrics[metric] },
    perSite: (update) => update.metrics[metric],
    empty: "No scores yet. Sites report them on their held-out rows after each round.",
  });
}
