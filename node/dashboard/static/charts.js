// Chart.js, in the page's colours. Series differ in marker, dash or hatching as well as in colour.

import { byId, element, muted, show } from "./dom.js";

const MARKERS = ["circle", "triangle", "rect", "rectRot", "crossRot", "star", "cross"];
const SERIES_COLOURS = 8;
const MOST_IN_LEGEND = 13;
const charts = new Map();

export const colour = (variable) => getComputedStyle(document.body).getPropertyValue(`--${variable}`).trim();

/** Draws in the container, or says `empty` there. `label` tells a screen reader what the picture says. */
function draw(id, { type, labels, datasets, options, label, empty }) {
  const content = JSON.stringify([labels, datasets, colour("ink")], (key, value) => (key === "backgroundColor" ? null : value));
  const previous = charts.get(id);
  if (previous?.content === content) return;
  const hidden = previous?.chart?.data.datasets.filter((_, at) => !previous.chart.isDatasetVisible(at)) ?? [];
  previous?.chart?.destroy();
  if (!datasets.some(({ data }) => data.some((value) => value !== null))) {
    charts.set(id, { content });
    return show(id, muted(empty));
  }
  for (const dataset of datasets) dataset.hidden = hidden.some((each) => each.label === dataset.label);
  Object.assign(Chart.defaults, { color: colour("muted"), borderColor: colour("line") });
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const canvas = element("canvas", { role: "img", "aria-label": label });
  byId(id).replaceChildren(canvas);
  options = { animation: false, maintainAspectRatio: false, ...options };
  charts.set(id, { content, chart: new Chart(canvas, { type, data: { labels, datasets }, options }) });
}

function byRound(format, datasets, y) {
  const display = datasets.length <= MOST_IN_LEGEND;
  return {
    interaction: display ? { mode: "index", intersect: false } : { mode: "nearest", intersect: false },
    plugins: {
      legend: { display, position: "bottom", labels: { usePointStyle: true, boxWidth: 9, boxHeight: 9, padding: 12 } },
      tooltip: {
        usePointStyle: true,
        callbacks: {
          title: ([item]) => `Round ${item.label}`,
          label: (item) => ` ${item.dataset.label}: ${format(item.raw)}`,
        },
      },
    },
    scales: {
      x: { stacked: y.stacked, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 12 } },
      y: { border: { display: false }, ticks: { maxTicksLimit: 6, callback: format }, ...y },
    },
  };
}

/** A line for each trainer, and a bold one for `main`. */
export function lines(id, { title, rounds, main, perSite, format, logarithmic, empty }) {
  const sparse = rounds.length <= 30;
  const datasets = (rounds[0]?.updates ?? []).map(({ trainer }, position) => ({
    label: trainer,
    data: rounds.map((round) => perSite(round.updates[position]) ?? null),
    borderColor: colour(`series-${position % SERIES_COLOURS}`),
    backgroundColor: colour(`series-${position % SERIES_COLOURS}`),
    borderWidth: 1.25,
    clip: false,
    borderDash: [2 + 2 * (position % 4), 3],
    pointStyle: MARKERS[position % MARKERS.length],
    pointRadius: sparse ? 3.5 : 0,
  }));
  const data = main ? rounds.map((round) => main.read(round) ?? null) : [];
  if (main) {
    const ink = { borderColor: colour("ink"), backgroundColor: colour("ink") };
    datasets.unshift({ label: main.label, data, ...ink, clip: false, borderWidth: 2.5, pointRadius: sparse ? 2.5 : 0, spanGaps: true });
  }
  draw(id, {
    type: "line",
    labels: rounds.map(({ round }) => round),
    datasets,
    options: byRound(format, datasets, logarithmic ? { type: "logarithmic" } : {}),
    label: `${title} by round, for each site.` + (main ? ` ${main.label}: ${data.slice(-10).map(format).join(", ")}.` : ""),
    empty,
  });
}

export function phaseBars(id, { rounds, measure, format, empty }) {
  const datasets = ["train", "check", "open"].map((phase, position) => ({
    label: phase,
    data: rounds.map(({ costs }) => costs[phase][measure]),
    backgroundColor: hatched(colour(`series-${position}`), position),
    pointStyle: "rect",
    maxBarThickness: 34,
  }));
  const options = byRound(format, datasets, { stacked: true });
  options.plugins.legend.labels = { boxWidth: 14, boxHeight: 14 };
  const label = `${measure} for each phase, by round. The table of rounds has the totals.`;
  draw(id, { type: "bar", labels: rounds.map(({ round }) => round), datasets, options, label, empty });
}

/** Each bar has a `name`, a `text` for its value, a `span` from one number to another, and a `tone`. */
export function horizontalBars(id, bars, { fromZero }) {
  const longest = byId(id).clientWidth / 16;
  const shorten = (text) => (text.length > longest ? `${text.slice(0, longest - 1)}…` : text);
  const side = { grid: { display: false }, border: { display: false } };
  const ticks = (read) => ({ autoSkip: false, color: colour("ink"), callback: (at) => read(bars[at]) });
  draw(id, {
    type: "bar",
    labels: bars.map(({ name }) => name),
    datasets: [
      {
        data: bars.map(({ span }) => span),
        backgroundColor: bars.map(({ tone }) => colour(tone)),
        borderRadius: 3,
        borderSkipped: false,
        minBarLength: 2,
        maxBarThickness: 22,
      },
    ],
    options: {
      indexAxis: "y",
      plugins: { legend: { display: false }, tooltip: { callbacks: { label: (item) => bars[item.dataIndex].text } } },
      scales: {
        x: { beginAtZero: fromZero, ticks: { maxTicksLimit: 6, maxRotation: 0 } },
        y: { ...side, ticks: ticks(({ name }) => shorten(name)), beforeFit: (axis) => (axis.maxWidth = axis.chart.width / 2) },
        values: { ...side, type: "category", axis: "y", position: "right", offset: true, ticks: ticks(({ text }) => text) },
      },
    },
    label: bars.map(({ name, text }) => `${name}: ${text}`).join("; "),
  });
}

/** Solid for 0, and otherwise striped one way or the other. */
function hatched(fill, kind) {
  if (!kind) return fill;
  const tile = element("canvas", { width: 6, height: 6 }).getContext("2d");
  tile.fillStyle = fill;
  tile.fillRect(0, 0, 6, 6);
  tile.fillStyle = "#fff9";
  for (let x = 0; x < 6; x++) tile.fillRect(x, kind === 1 ? 2 : 5 - x, 1, 1);
  return tile.createPattern(tile.canvas, "repeat");
}
