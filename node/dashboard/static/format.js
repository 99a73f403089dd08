// Numbers as people read them. Each gives a dash for a missing value.

const orDash = (format) => (value) => (value === null || value === undefined ? "–" : format(value));
const intl = (options) => orDash(new Intl.NumberFormat("en", options).format);

export const whole = intl({ maximumFractionDigits: 0 });
export const compact = intl({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = intl({ style: "percent", maximumFractionDigits: 1 });
const plain = intl({ maximumSignificantDigits: 3 });

export const number = orDash((value) => (value && Math.abs(Math.log10(Math.abs(value))) > 6 ? value.toExponential(1) : plain(value)));
export const signed = (value) => (value < 0 ? "−" : "+") + number(Math.abs(value));
export const coins = (wei) => intl({ maximumSignificantDigits: 5 })(Number(wei) / 1e18);
export const time = orDash((seconds) => new Date(1000 * seconds).toLocaleString());

export const bytes = orDash((count) => {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, count)) / 3));
  return `${plain(count / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
});

export const clock = orDash((seconds) => {
  const [hours, ...rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const padded = rest.map((part) => String(part).padStart(2, "0")).join(":");
  return hours ? `${hours}:${padded}` : padded;
});

export const duration = orDash((seconds) =>
  seconds < 120 ? `${seconds} s` : seconds < 7200 ? `${plain(seconds / 60)} min` : `${plain(seconds / 3600)} h`,
);

export const METRICS = {
  accuracy: { title: "Accuracy", format: percent },
  auc: { title: "AUC", format: number },
  rmse: { title: "RMSE", format: number },
  loss: { title: "Loss", format: number },
};

/** The score that says most about this run's model. */
export const leadingMetric = (run) => ("rmse" in run.metrics ? "rmse" : "accuracy");

export const total = (round, measure) => {
  const parts = Object.values(round.costs).map((cost) => cost[measure]);
  return parts.every((part) => part === null) ? null : parts.reduce((sum, part) => sum + part, 0);
};
