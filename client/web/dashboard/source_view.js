// The view of a session or an import. Its route has either `last` (a step count, or "all") or
// `from` and `to`, and optionally the `page` of signals.

const WINDOW_LABELS = {"300": "300", "3000": "3,000", "100000": "100,000", "all": "All"};
const MAX_EVENT_ROWS = 20;
const MAX_GAIN_COLUMNS = 24;
const SOURCE_REFRESH_MS = 1000;
const MIN_REDRAW_INTERVAL_MS = 400;

/** A grid that reuses its Plot objects across refreshes. */
class PlotGrid {
  constructor() {
    this.node = createElement("div.plots");
    this.plots = [];
  }

  render(specs) {
    this.plots.splice(specs.length).forEach((plot) => plot.destroy());
    specs.forEach((spec, i) => {
      this.plots[i] ??= new Plot(this.node.appendChild(createElement("figure")));
      this.plots[i].render(spec);
    });
  }
}

class SourceView {
  constructor(route) {
    this.route = route;
    this.page = Number(route.page) || 0;
    this.scope = {environment: route.environment, source: route.source};
    this.summaryNode = createElement("div");
    this.stepPlots = new PlotGrid();
    this.eventsNode = createElement("div");
    this.rulePlots = new PlotGrid();
    this.ruleNode = createElement("div");
    this.node = createElement("div", this.summaryNode, this.stepPlots.node, this.eventsNode,
                              this.rulePlots.node, this.ruleNode);
  }

  async refresh() {
    if (!this.isLoading) await this.fetchMetadata();
    this.isLoading = false;
    const hasNewSteps = await this.bins.fetchNextSteps(this.from, this.to);
    this.isLoading = hasNewSteps && this.bins.nextStep < this.to;
    this.renderText();
    const chartKey = JSON.stringify([this.from, this.environment.revision, this.excluded]);
    // Drawing is slower than fetching, so it is throttled while a long range loads.
    const isThrottled = this.isLoading && Date.now() - this.lastDrawTime < MIN_REDRAW_INTERVAL_MS;
    if ((hasNewSteps || chartKey !== this.chartKey) && !isThrottled) {
      this.renderCharts();
      [this.chartKey, this.lastDrawTime] = [chartKey, Date.now()];
    }
    return this.isLoading ? 0 : SOURCE_REFRESH_MS;
  }

  async fetchMetadata() {
    const {environment, source: session} = this.scope;
    const [sourceResponse, environmentResponse] = await Promise.all(
        [fetchJson("data/source", this.scope), fetchJson("v1/environment", {environment})]);
    const {source} = sourceResponse;
    const sessionResponse =
        source.session ? await fetchJson("v1/session", {environment, session}) : {trace: []};
    // The fetched bins are invalid if the source was recreated or pruned.
    if (source.id !== this.source?.id || source.first_step !== this.source.first_step) {
      this.bins = new BinnedSteps({...this.scope, page: this.page});
    }
    Object.assign(this, sourceResponse, sessionResponse,
                  {environment: environmentResponse.environment});

    const {from, to} = this.route;
    this.window = from ? undefined : this.route.last ?? (source.session ? "300" : "all");
    this.to = Math.min(source.next_step, Number(to) + 1 || Infinity);
    this.from = Math.max(source.first_step, Number(from) || this.to - Number(this.window) || 0);
  }

  /** Returns the route that shows steps `first` to `last`. */
  getZoomRoute(first, last) {
    return {...this.scope, page: this.route.page, from: Math.max(0, Math.floor(first)),
            to: Math.ceil(last)};
  }

  /** Returns the visible status runs and excluded ranges, newest first. */
  listEvents() {
    const exclusions = this.excluded
        .filter(([first, last]) => last >= this.from && first < this.to)
        .map(([first, last]) => ({status: "excluded", first, last, count: last - first + 1,
                                  time: this.bins.getTimeAt(first)}));
    return [...this.bins.findStatusRuns(), ...exclusions].sort((a, b) => b.last - a.last);
  }

  renderCharts() {
    const range = [this.from, Math.max(this.to - 1, this.from + 1)];
    const context = {environment: this.environment, trace: this.trace, page: this.page, range};
    const sharedSpec = {
      x_range: range,
      x_time: (step) => this.bins.getTimeAt(step),
      highlights: this.listEvents().map(({status, first, last}) =>
          ({from: first - 0.5, to: last + 0.5, color: getSeverity(status)})),
      zoom: (first, last) => (location.hash = encodeQuery(this.getZoomRoute(first, last))),
    };
    this.stepPlots.render(
        createStepCharts(this.bins, context).map((chart) => ({...chart, ...sharedSpec})));
    this.rulePlots.render(createRuleCharts(context));
  }

  renderText() {
    const {source, session, latest} = this;
    const events = this.listEvents();
    const note = !session?.closed && latest?.note;
    patchChildren(
        this.summaryNode,
        createElement("div.row", createElement("h1", source.name),
                      session ? createSessionStatus(session, source, this.environment, this.now)
                              : createStatusPill("import")),
        this.createSummaryTiles(events),
        source.steps > 0 && this.createToolbar(),
        note && createElement(`div.notice.${getSeverity(latest.status)}`, note),
        source.steps === 0 && createElement("div.card.empty", "There are no steps yet."));
    patchChildren(
        this.eventsNode,
        source.steps > 0 && [createElement("h2", "Warnings and events in view"),
                             this.createEventTable(events)],
        this.trace.length > 1 && createElement("h2", "Convergence of the decision rule"));
    patchChildren(this.ruleNode, latest && [
      createElement("h2", "Current decision rule"), createRuleTable(latest, this.environment),
      createDiagnosticTiles(latest.grounds),
    ]);
  }

  createSummaryTiles(events) {
    const {source, session, bins} = this;
    const meanCosts = (bins.list[0]?.costs ?? []).map((_, i) => bins.summarizeSignal("costs", i))
        .filter(([count]) => count > 0).map(([count, sum]) => sum / count);
    const warnings = events.filter(({status}) => getSeverity(status) !== "muted");
    return createTiles({
      "Steps": formatCount(source.steps),
      "Episodes": !session && formatCount(source.episodes),
      "Imported": !session && formatDate(source.created),
      "Last step": source.stepped && formatAge(this.now - source.stepped),
      "Strategy": session?.options.strategy,
      "Ideal": session && formatIdeal(session.ideal),
      "Mean cost in view": meanCosts.length > 0 && formatNumber(meanCosts.reduce((a, b) => a + b)),
      "Warned steps in view":
          session && formatCount(warnings.reduce((sum, run) => sum + run.count, 0)),
    });
  }

  createToolbar() {
    const createSelector = (options, selected, getRoute) => createElement(
        "div.card.segmented-control", options.map(([value, label]) => {
          const link = createLink(getRoute(value), label);
          if (value === selected) link.ariaCurrent = "true";
          return link;
        }));
    const {states, actions, disturbances = []} = this.environment;
    const signalCount = Math.max(states.length, actions.length, disturbances.length);
    const pages = Array.from({length: Math.ceil(signalCount / SIGNALS_PER_PAGE)}, (_, page) => {
      const first = page * SIGNALS_PER_PAGE;
      return [page, `${first + 1}–${Math.min(signalCount, first + SIGNALS_PER_PAGE)}`];
    });
    return createElement("div.row",
        "Last steps",
        createSelector(Object.entries(WINDOW_LABELS), this.window,
                       (last) => ({...this.scope, page: this.route.page, last})),
        pages.length > 1 && [
          "Signals", createSelector(pages, this.page, (page) => ({...this.route, page}))],
        createElement("span.muted", this.describeRange()));
  }

  describeRange() {
    const {from, to, bins: {list, nextStep, width}} = this;
    const range = `${formatCount(from)} to ${formatCount(to - 1)}`;
    if (nextStep < to) {
      return `${range}: loading, ${Math.floor(100 * (nextStep - from) / (to - from))}%`;
    }
    if (list.length === 0) return "No steps in this range";
    if (width === 1) return `${range}: drag to zoom`;
    return `${range}: means and extremes of ${formatCount(width)} at a time; drag to zoom`;
  }

  createEventTable(events) {
    const rows = events.slice(0, MAX_EVENT_ROWS).map(({status, first, last, count, time}) => {
      const margin = Math.max(30, (last - first) / 2);
      const label = this.bins.width === 1 ? `from ${formatCount(first)}`
                                          : `within ${formatCount(first)} to ${formatCount(last)}`;
      const link = createLink(this.getZoomRoute(first - margin, last + margin), label);
      return [createStatusPill(status), link, formatCount(count), time && formatDate(time),
              STATUSES[status]?.[1]];
    });
    const omittedCount = events.length - rows.length;
    return [
      createTable(["Status", "Where", "Steps.number", "When", "Meaning.prose"], rows, "None."),
      omittedCount > 0 &&
          createElement("p", `And ${formatCount(omittedCount)} earlier ones. Zoom in to see them.`),
    ];
  }

  destroy() {
    this.stepPlots.render([]);
    this.rulePlots.render([]);
  }
}

function createRuleTable(latest, {states, actions}) {
  const stateNames = latest.rule_state?.map((_, i) => `[${i}]`) ?? states;
  const visibleNames = stateNames.slice(0, MAX_GAIN_COLUMNS);
  return [
    createTable(["Action", "Now.number", "Mean.number", "Std.number", "Offset.number",
                 ...visibleNames.map((name) => [`Gain on ${name}`, "number"])],
                actions.map((name, i) => [name, ...[
                  latest.action[i], latest.mean[i], Math.sqrt(latest.covariance[i]?.[i]),
                  latest.offset[i], ...visibleNames.map((_, column) => latest.gain[i]?.[column]),
                ].map((value) => formatNumber(value))])),
    visibleNames.length < stateNames.length &&
        createElement("p", `The rule's state has ${stateNames.length} entries.`),
  ];
}

function createDiagnosticTiles(diagnostics) {
  if (!diagnostics) return null;
  const searchKeys = diagnostics.neighbours > 0 ? ["neighbours", "nearest", "farthest"] : [];
  const entries =
      [...searchKeys.map((name) => ({name, value: diagnostics[name]})), ...diagnostics.figures];
  return entries.length > 0 && [
    createElement("h2", "Diagnostics"),
    createTiles(Object.fromEntries(
        entries.map(({name, value}) => [formatIdentifier(name), formatNumber(value)]))),
  ];
}
