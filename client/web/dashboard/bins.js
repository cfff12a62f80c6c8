// The visible steps, aggregated into bins and fetched incrementally. server/transport/http/series.h
// defines a bin. A summary is [count, sum, min, max].

const MAX_BIN_COUNT = 600;
const SIGNAL_GROUPS = ["states", "disturbances", "applied", "setpoints", "advised", "costs"];
const EMPTY_SUMMARY = Object.freeze([0, 0, null, null]);

function mergeSummaries(a, b) {
  if (a[0] === 0 || b[0] === 0) return a[0] === 0 ? b : a;
  return [a[0] + b[0], a[1] + b[1], Math.min(a[2], b[2]), Math.max(a[3], b[3])];
}

class BinnedSteps {
  constructor(queryParameters) {
    this.queryParameters = queryParameters;
    this.list = [];
    this.width = 1;
    this.nextStep = 0;
  }

  /**
   * Fetches the next part of steps [from, to). Neither bound may decrease between calls. Returns
   * whether `nextStep` advanced.
   */
  async fetchNextSteps(from, to) {
    const previousWidth = this.width;
    while ((to - from) / this.width > MAX_BIN_COUNT) this.width *= 2;
    if (this.width !== previousWidth) this.list.splice(0).forEach((bin) => this.addBin(bin));
    const startStep = this.nextStep = Math.max(this.nextStep, from);
    if (startStep < to) {
      const {bins, next} = await fetchJson(
          "data/series", {...this.queryParameters, from: startStep, to, width: this.width});
      bins.forEach((bin) => this.addBin(bin));
      this.nextStep = next;
    }
    this.list = this.list.filter((bin) => bin.step + this.width > from);
    return this.nextStep > startStep;
  }

  addBin(bin) {
    bin.step -= bin.step % this.width;
    const lastBin = this.list.at(-1);
    if (lastBin?.step !== bin.step) {
      this.list.push(bin);
      return;
    }
    lastBin.rows += bin.rows;
    lastBin.time ??= bin.time;
    for (const [status, count] of Object.entries(bin.statuses)) {
      lastBin.statuses[status] = (lastBin.statuses[status] ?? 0) + count;
    }
    for (const group of SIGNAL_GROUPS) {
      lastBin[group] = lastBin[group].map((summary, i) => mergeSummaries(summary, bin[group][i]));
    }
  }

  /** Returns one signal as a Plot series: bin means, and a min-max band if `width` > 1. */
  getSeries(group, index) {
    const series = {x: [], y: [], low: [], high: []};
    const addPoint = (step, [count, sum, min, max]) => {
      series.x.push(Math.min(step + (this.width - 1) / 2, this.nextStep - 1));
      series.y.push(count ? sum / count : null);
      series.low.push(min);
      series.high.push(max);
    };
    this.list.forEach((bin, i) => {
      addPoint(bin.step, bin[group][index]);
      const endStep = bin.step + this.width;
      if (this.list[i + 1]?.step > endStep) addPoint(endStep, EMPTY_SUMMARY);
    });
    return this.width > 1 ? series : {x: series.x, y: series.y};
  }

  /** Returns the summary of one signal over all bins. */
  summarizeSignal(group, index) {
    return this.list.map((bin) => bin[group][index]).reduce(mergeSummaries, EMPTY_SUMMARY);
  }

  /** Returns the start time of the bin that contains `step`, if it is known. */
  getTimeAt(step) {
    return this.list.find((bin) => bin.step <= step && step < bin.step + this.width)?.time;
  }

  /** Returns each run of consecutive bins that share a status other than ok, oldest first. */
  findStatusRuns() {
    const runs = [];
    const runByStatus = {};
    for (const bin of this.list) {
      for (const [status, count] of Object.entries(bin.statuses)) {
        if (runByStatus[status]?.last !== bin.step - 1) {
          runs.push(runByStatus[status] = {status, first: bin.step, time: bin.time, count: 0});
        }
        runByStatus[status].last = Math.min(bin.step + this.width, this.nextStep) - 1;
        runByStatus[status].count += count;
      }
    }
    return runs;
  }
}
