// Builds the Plot specs of a session or an import.

const SIGNALS_PER_PAGE = 8;

/** Returns one page of `names`, each as [name, index on the page, index in `names`]. */
function getSignalsOnPage(names = [], page) {
  const first = page * SIGNALS_PER_PAGE;
  return names.slice(first, first + SIGNALS_PER_PAGE).map((name, i) => [name, i, first + i]);
}

const hasValues = (series) => series.y.some((value) => value !== null);

/** The latest value is known only if the bin width is 1, in which case there is no band. */
function formatLatestValue(series) {
  return series.low ? "" : formatNumber(series.y.at(-1));
}

/** A limit far from the data appears only in the legend, since drawing it flattens the curve. */
function createLimitSeries(lower = null, upper = null, [, , min, max], [from, to]) {
  const margin = 4 * (max - min);
  return [lower, upper].filter((limit) => limit !== null).map((limit, i) => ({
    name: i === 0 ? `limits ${formatRange(lower, upper)}` : undefined,
    look: "limit",
    x: [from, to],
    y: limit >= min - margin && limit <= max + margin ? [limit, limit] : [],
  }));
}

/** Interpolates an action's standard deviation linearly between the samples of `trace`. */
function interpolateActionStd(trace, actionIndex, step) {
  const nextIndex = trace.findIndex((sample) => sample.step >= step);
  if (nextIndex <= 0) return trace.at(nextIndex).action_std[actionIndex];
  const [before, after] = [trace[nextIndex - 1], trace[nextIndex]];
  const fraction = (step - before.step) / (after.step - before.step);
  return (1 - fraction) * before.action_std[actionIndex] + fraction * after.action_std[actionIndex];
}

function createMeasurementChart(bins, group, [name, i]) {
  const series = [{...bins.getSeries(group, i), name: "reading"}];
  if (group === "states" && bins.list[0].setpoints.length > 0) {
    const {x, y} = bins.getSeries("setpoints", i);
    if (hasValues({y})) series.push({x, y, name: "setpoint", look: "target"});
  }
  return {title: name, note: formatLatestValue(series[0]), series};
}

function createActionChart(bins, [name, i, actionIndex], {environment, trace, range}) {
  const look = bins.width === 1 ? "steps" : "line";
  const applied = {...bins.getSeries("applied", i), name: "applied", look, color: "series-1"};
  const lower = environment.action_min?.[actionIndex];
  const upper = environment.action_max?.[actionIndex];
  const series = [applied];
  let note = formatLatestValue(applied);
  if (bins.list[0].advised.length > 0) {
    const advised = {...bins.getSeries("advised", i), look, color: "series-3"};
    note = formatLatestValue(advised);
    // The last bin is skipped, because its last applied action has not been reported yet.
    const differsFromApplied = (y, k) =>
        y !== null && applied.y[k] !== null && k + 1 < advised.y.length &&
        Math.abs(y - applied.y[k]) > 1e-9 * Math.abs(y);
    if (advised.y.some(differsFromApplied)) {
      series.push({...advised, low: undefined, name: "advised"});
    }
    if (bins.width === 1 && trace.length > 0) {
      const safeActionSteps = new Set(
          bins.list.filter((bin) => bin.statuses.safe_action).map(({step}) => step));
      const getStd = (step) =>
          (safeActionSteps.has(step) ? 0 : interpolateActionStd(trace, actionIndex, step));
      const clampAction = (y) => Math.min(Math.max(y, lower ?? -Infinity), upper ?? Infinity);
      const computeBandEdge = (sign) => advised.y.map(
          (y, k) => (y === null ? null : clampAction(y + sign * getStd(advised.x[k]))));
      series.push({x: advised.x, low: computeBandEdge(-1), high: computeBandEdge(1), look,
                   color: "series-1", name: "advice ± the rule's std"});
    }
  }
  series.push(...createLimitSeries(lower, upper, bins.summarizeSignal("applied", i), range));
  return {title: name, note, series};
}

function createCostChart(bins) {
  const series = ["of the readings", "of the actions"].map((name, i) => {
    const {x, y} = bins.getSeries("costs", i);
    return {x, y, name, color: `series-${[2, 4][i]}`};
  }).filter(hasValues);
  // A transient can cost thousands of times as much as a steady-state step; use a log axis then.
  const costs = series.flatMap(({y}) => y.filter((cost) => cost !== null)).sort((a, b) => a - b);
  const median = costs[costs.length >> 1];
  const log_y = median > 0 && costs.at(-1) > 300 * median;
  const y_min = log_y ? median / 100 : 0;
  return series.length > 0 && {title: "Cost per step", series, log_y, y_min};
}

/** These charts cover the whole session, regardless of the visible range. */
function createRuleCharts({environment, trace, page}) {
  if (trace.length < 2) return [];
  const x = trace.map((sample) => sample.step);
  const gainNorms = trace.map((sample) => sample.gain_size);
  return [
    {title: "Size of the gain", note: formatNumber(gainNorms.at(-1)),
     series: [{x, y: gainNorms, name: "Frobenius norm", color: "series-3"}]},
    {title: "Spread of the rule",
     series: getSignalsOnPage(environment.actions, page).map(([name, , actionIndex]) => (
         {x, y: trace.map((sample) => sample.action_std[actionIndex]), name: `std of ${name}`}))},
  ].filter((chart) => chart.series.length > 0).map(
      (chart) => ({...chart, x_label: "step", y_min: 0}));
}

/** `context` is {environment, trace, page, range}. */
function createStepCharts(bins, context) {
  if (bins.list.length === 0) return [];
  const getSignals = (group) => getSignalsOnPage(context.environment[group], context.page);
  const createMeasurementCharts = (group) =>
      getSignals(group).map((signal) => createMeasurementChart(bins, group, signal));
  return [
    ...createMeasurementCharts("states"),
    ...getSignals("actions").map((signal) => createActionChart(bins, signal, context)),
    ...createMeasurementCharts("disturbances"),
    bins.list[0].costs.length > 0 && createCostChart(bins),
  ].filter(Boolean);
}
