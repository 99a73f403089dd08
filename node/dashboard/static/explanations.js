// Why the model predicts what it does: the means of the sites' SHAP values.

import { get } from "./api.js";
import { horizontalBars } from "./charts.js";
import { badge, byId, element, muted, select, show } from "./dom.js";
import { number, signed } from "./format.js";
import { overlay } from "./overlay.js";

const BARS = 12;
const MOST_JOBS_OFFERED = 200;
const finished = new Map();

export async function explanations({ path, run, choices, choose }) {
  const { items: jobs } = await get(`${path}/explanations?order=newest&limit=${MOST_JOBS_OFFERED}`);
  const chosen = jobs.find(({ id }) => String(id) === choices.job) ?? jobs.find(({ stage }) => stage === "done") ?? jobs[0];
  const job = chosen?.stage === "done" ? await read(path, run, chosen.id) : null;
  // The latest importance job on the same model goes beside a job about rows.
  const overall = jobs.find(({ kind, stage, round }) => kind === "importance" && stage === "done" && round === job?.round);
  const general = job?.kind === "instances" && overall ? await read(path, run, overall.id) : job;

  show("jobs", chosen ? header(jobs, chosen, job, choose) : nothingYet());
  byId("images").hidden = !job?.grid;
  byId("importance").hidden = !job;
  byId("waterfall").hidden = job?.kind !== "instances";
  if (!job) return;
  if (job.grid) show("images", images(run, job));
  importance(general, choices, choose);
  if (job.kind === "instances") waterfall(job, choices, choose);
}

async function read(path, run, id) {
  const key = `${run.hash}/${id}`;
  if (!finished.has(key)) finished.set(key, await get(`${path}/explanations/${id}`));
  return finished.get(key);
}

const nothingYet = () =>
  element(
    "div.empty",
    {},
    element("h2", {}, "No explanation yet"),
    element("p", {}, "A member asks for one with ", element("code", {}, "fedseal explain --federated"), "."),
  );

function header(jobs, chosen, job, choose) {
  const title = ({ id, kind, vectors, round }) => `${id}: ${kind === "instances" ? `${vectors} rows` : "importance"}, round ${round}`;
  const options = jobs.map((each) => [each.id, title(each)]);
  const picker = select("Explanation", options, chosen.id, (id) => choose({ job: id, row: 0, output: "all" }));
  const listed = (label, names) => names.length > 0 && muted(`${label} ${names.join(", ")}.`);
  const isPublic = job && job.scale === null;
  return [
    element("div.heading", {}, element("h2", {}, `Round ${chosen.round}'s model`), element("div.controls", {}, badge(chosen.stage, chosen.failure), picker)),
    listed("Explained by", chosen.contributors),
    listed("Waiting for", chosen.awaited),
    listed("Failed because of", chosen.blamed),
    isPublic && muted("Names, rows and images are not public. A member sees them with ", element("code", {}, "fedseal serve --with-key"), "."),
  ];
}

const featureName = (job, at) => job.feature_names?.[at] ?? `feature ${at + 1}`;

const ranked = (values) => [...values.keys()].sort((a, b) => Math.abs(values[b]) - Math.abs(values[a]));

function importance(job, choices, choose) {
  const isGeneral = job.kind === "importance";
  const output = isGeneral ? job.rows[choices.output] : undefined;
  const rows = output ? [output] : job.rows;
  const means = rows[0].values.map((_, at) => rows.reduce((sum, { values }) => sum + Math.abs(values[at]), 0) / rows.length);
  const options = [["all", "All outputs"], ...job.rows.map(({ label }, at) => [at, label ?? `Output ${at + 1}`])];
  show("output-choice", isGeneral && job.rows.length > 1 && select("Output", options, choices.output, (value) => choose({ output: value })));
  const bar = (at) => ({ name: featureName(job, at), text: number(means[at]), span: [0, means[at]], tone: "accent" });
  horizontalBars("importance-chart", ranked(means).slice(0, BARS).map(bar), { fromZero: true });
  show("importance-note", `Mean |SHAP| over ${isGeneral ? "the sites' own rows" : `these ${job.rows.length} rows`}.`);
}

function waterfall(job, choices, choose) {
  const { base, values, output, label, cells } = job.rows[choices.row] ?? job.rows[0];
  const options = job.rows.map((row, at) => [at, `Row ${at + 1}${row.label === null ? "" : `: “${row.label}”`}`]);
  show("row-choice", select("Row", options, choices.row, (row) => choose({ row })));

  const order = ranked(values);
  const leading = order.length > BARS - 2 ? order.slice(0, BARS - 3) : order;
  const steps = leading.map((at) => [featureName(job, at) + (cells ? ` = ${cells[at]}` : ""), values[at]]);
  const others = order.slice(leading.length);
  if (others.length) steps.push([`${others.length} others`, others.reduce((sum, at) => sum + values[at], 0)]);

  let level = base;
  const bars = steps.map(([name, value]) => ({ name, text: signed(value), span: [level, (level += value)], tone: value < 0 ? "lowers" : "raises" }));
  const mark = (name, value) => ({ name, text: number(value), span: [value, value], tone: "ink" });
  horizontalBars("waterfall-chart", [mark("Base value", base), ...bars, mark("Output", level)], { fromZero: false });
  show("waterfall-note", `How the features move the ${job.scale ?? "output"}${label === null ? "" : ` of “${label}”`} from its mean to ${number(output)}.`);
}

function images(run, job) {
  const isGeneral = job.kind === "importance";
  const figure = (row, at) => {
    const caption = isGeneral ? row.label : `Row ${at + 1}: “${row.label}”`;
    return element("figure", {}, overlay(row, job.grid, caption), element("figcaption", {}, caption));
  };
  return [
    element("h2", {}, isGeneral ? "Where the model looks" : "Evidence in each image"),
    element("div.gallery", { "data-job": `${run.hash}/${job.id}` }, job.rows.map(figure)),
    muted(isGeneral ? "The stronger the red, the more that part matters." : "Red parts, marked +, raise the output for that class. Blue ones, marked −, lower it."),
  ];
}
