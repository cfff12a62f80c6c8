// The list of environments, and the view of one environment.

const ENVIRONMENT_REFRESH_MS = 3000;

const formatSampleTime = ({sample_time}) => sample_time && `${formatNumber(sample_time)} s`;

class HomeView {
  constructor(route) {
    this.route = route;
    this.node = createElement("div");
  }

  async refresh() {
    const response = await fetchJson("v1/environments", {page_token: this.route.after});
    const rows = response.environments.map((environment) => [
      createLink({environment: environment.name}, environment.name), environment.description,
      formatTruncatedList(environment.states), formatTruncatedList(environment.actions),
      formatSampleTime(environment),
    ]);
    patchChildren(
        this.node, createElement("div.row", createElement("h1", "Environments")),
        createTable(
            ["Name", "Description.prose", "States.prose", "Actions.prose", "Sample time.number"],
            rows, "There are no environments yet. ", createElement("code", "fpd apply SPEC"),
            " creates one, and ", createElement("code", "fpd simulate SPEC --record"),
            " records a session in it."),
        createPager(this.route, "after", response.next_page_token));
    return ENVIRONMENT_REFRESH_MS;
  }
}

class EnvironmentView {
  constructor(route) {
    this.route = route;
    this.scope = {environment: route.environment};
    this.summaryNode = createElement("div");
    this.idealsNode = createElement("section");
    this.signalsNode = createElement("div");
    this.coverage = new CoveragePanel(this.scope);
    this.node = createElement("div", this.summaryNode, createElement("div.columns",
        createElement("div", this.idealsNode, this.signalsNode), this.coverage.node));
  }

  async refresh() {
    const pageQuery = {...this.scope, page_token: this.route.after};
    const [{environment, steps}, {sessions}, sourceList, idealTables] = await Promise.all([
      fetchJson("v1/environment", this.scope), fetchJson("v1/sessions", pageQuery),
      fetchJson("data/sources", pageQuery), this.fetchIdealTables(),
    ]);
    patchChildren(
        this.summaryNode, createElement("h1", environment.name),
        createElement("p", environment.description),
        createTiles({
          "Stored steps": formatCount(steps),
          "Sample time": formatSampleTime(environment),
          "Model": environment.model ? "given" : "none given",
          "Revision": environment.revision,
        }),
        this.createSourceTables(environment, sessions, sourceList),
        createPager(this.route, "after", sourceList.next_page_token));
    patchChildren(this.idealsNode, idealTables);
    patchChildren(this.signalsNode, createElement("h2", "Signals"), createSignalTable(environment));
    await this.coverage.refresh(environment, steps);
    return ENVIRONMENT_REFRESH_MS;
  }

  createSourceTables(environment, sessions, {sources, now}) {
    const sessionByName = new Map(sessions.map((session) => [session.name, session]));
    const createSourceLink = ({name}) => createLink({...this.scope, source: name}, name);
    const formatCounts = (source) => [formatCount(source.steps), formatCount(source.episodes)];
    const sessionRows = sources.filter((source) => sessionByName.has(source.name)).map((source) => {
      const session = sessionByName.get(source.name);
      return [
        createSourceLink(source), createSessionStatus(session, source, environment, now),
        session.options.strategy, formatIdeal(session.ideal) + (session.pinned ? ", pinned" : ""),
        session.owner, ...formatCounts(source), formatDate(source.created),
        source.stepped && formatAge(now - source.stepped),
      ];
    });
    const importRows = sources.filter((source) => !source.session).map((source) =>
        [createSourceLink(source), ...formatCounts(source), formatDate(source.created)]);
    const countHeadings = ["Steps.number", "Episodes.number"];
    return [
      createElement("h2", "Sessions"),
      createTable(["Name", "Status", "Strategy", "Ideal", "Owner", ...countHeadings,
                   "Opened.number", "Last step.number"],
                  sessionRows, "No sessions. ", createElement("code", "fpd run SPEC"),
                  " opens one."),
      importRows.length > 0 && [
        createElement("h2", "Imported logs"),
        createTable(["Name", ...countHeadings, "Imported.number"], importRows),
      ],
    ];
  }

  async fetchIdealTables() {
    const {route, scope} = this;
    const {ideal: name, version, ideals_after: page_token} = route;
    const response = await fetchJson("v1/ideals", {...scope, name, page_token});
    const rows = response.ideals.map((ideal) => [
      createLink(name ? {...route, version: ideal.version}
                      : {...route, ideal: ideal.name, ideals_after: undefined}, formatIdeal(ideal)),
      ideal.description, formatTruncatedList(ideal.parents.map(formatIdeal)), ideal.author,
      formatDate(ideal.created),
    ]);
    const nodes = [
      createElement(
          "h2", name ? [createLink({...scope, after: route.after}, "Ideals"), ` / ${name}`]
                     : "Ideals"),
      createTable([name ? "Version" : "Latest version", "Description.prose", "Derived from.prose",
                   "Author", "Published"], rows, "No ideals yet."),
      createPager(route, "ideals_after", response.next_page_token),
    ];
    if (!name) return nodes;
    const {ideal} = await fetchJson("v1/ideal", {...scope, name, version});
    return [...nodes, createElement("h2", `Distribution of ${formatIdeal(ideal)}`),
            createDistributionTable(ideal)];
  }

  destroy() {
    this.coverage.plot.destroy();
  }
}

function createSignalTable(environment) {
  const getEntry = (key, i) => environment[key]?.[i] ?? null;
  const formatEntry = (key, i) => getEntry(key, i) !== null && formatNumber(getEntry(key, i));
  return createTable(["Name", "Kind", "Range", "Largest move.number", "Safe action.number"], [
    ...environment.states.map((name, i) => [
      name, "state", formatRange(getEntry("state_min", i), getEntry("state_max", i)), "", ""]),
    ...environment.actions.map((name, i) => [
      name, "action", formatRange(getEntry("action_min", i), getEntry("action_max", i)),
      formatEntry("action_max_change", i), formatEntry("safe_action", i)]),
    ...(environment.disturbances ?? []).map((name) => [name, "disturbance", "", "", ""]),
  ]);
}

function createDistributionTable(ideal) {
  const createRows = (gaussian, defaultMean) => gaussian.signals.map((name, i) => {
    const form = ["std", "covariance", "precision"].find((key) => gaussian[key]);
    const matrix = gaussian[form];
    const row = matrix[matrix.length === 1 ? 0 : i];
    const isCoupled = matrix.length > 1 && row.some((value, j) => j !== i && value !== 0);
    const isUnweighted = row[i] === null || (form === "precision" && row[i] === 0);
    return [
      name, gaussian.mean ? formatNumber(gaussian.mean[i]) : defaultMean,
      isUnweighted ? "don't care"
                   : `${form} ${formatNumber(row[i])}${isCoupled ? ", coupled" : ""}`,
      gaussian.feedback &&
          formatTruncatedList(gaussian.feedback[i].map((value) => formatNumber(value))),
    ];
  });
  return createTable(
      ["Signal", "Mean.number", "Spread", "Feedback"],
      [...createRows(ideal.state, "0"), ...createRows(ideal.action, "holds the setpoint")]);
}

/** A scatter plot of two signals, which shows the region that the history covers. */
class CoveragePanel {
  constructor(scope) {
    this.scope = scope;
    this.plot = new Plot();
    this.axisSelectors = ["X axis", "Y axis"].map((label) => {
      const select = createElement("select");
      select.setAttribute("aria-label", label);
      select.onchange = () => requestRefresh();
      return select;
    });
    const [xSelector, ySelector] = this.axisSelectors;
    this.placeholderNode = createElement(
        "div.card.empty", "No history yet. Sessions add to it, as does ",
        createElement("code", "fpd import"), ".");
    this.contentNode = createElement(
        "div", createElement("div.row", ySelector, "against", xSelector), this.plot.figure);
    this.node = createElement("section.coverage", createElement("h2", "Data coverage"),
                              this.placeholderNode, this.contentNode);
    this.placeholderNode.hidden = this.contentNode.hidden = true;
  }

  async refresh(environment, stepCount) {
    this.placeholderNode.hidden = stepCount > 0;
    this.contentNode.hidden = stepCount === 0;
    const names =
        [...environment.states, ...environment.actions, ...environment.disturbances ?? []];
    this.axisSelectors.forEach((select, axis) => {
      const wasEmpty = select.length === 0;
      patchChildren(select, names.map((name) => createElement("option", name)));
      if (wasEmpty) select.selectedIndex = axis * environment.states.length;
    });
    const [x, y] = this.axisSelectors.map((select) => select.selectedIndex);
    // The sample is fetched again only when the history has grown by about 2%.
    const cacheKey = `${x} ${y} ${Math.round(50 * Math.log(stepCount))}`;
    if (stepCount === 0 || cacheKey === this.cacheKey) return;
    const sample = await fetchJson("data/coverage", {...this.scope, x, y});
    this.cacheKey = cacheKey;
    this.plot.render({
      title: "A sample of the steps that learners may use",
      x_label: names[x], y_label: names[y],
      series: ["sessions", "imports"].map(
          (name, i) => ({...sample[name], name, look: "cloud", color: `series-${i}`}),
      ).filter((series) => series.x.length > 0),
    });
  }
}
