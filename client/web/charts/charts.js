// Chart.js wrapper for the dashboard and the reports. Strings are inserted only as text nodes,
// never as HTML.

/** createElement("td.number", "1.5"): a tag with classes. Skips falsy children except 0. */
function createElement(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function formatNumber(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const magnitude = Math.abs(value);
  if (magnitude !== 0 && (magnitude < 1e-4 || magnitude >= 1e12)) {
    return Number(value.toPrecision(digits)).toExponential();
  }
  const options = magnitude >= 10 ** digits ? {maximumFractionDigits: 0}
                                            : {maximumSignificantDigits: digits};
  return (value + 0).toLocaleString("en-US", options);
}

function getThemeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

const PALETTE_SIZE = 8;
const DATASET_STYLES = {
  line: {},
  steps: {stepped: "before"},
  target: {stepped: "before", borderDash: [6, 4]},
  limit: {borderDash: [2, 3], borderWidth: 1.25},
  points: {showLine: false, pointRadius: 3},
  cloud: {showLine: false, pointRadius: 1.75, borderWidth: 0},
  bars: {stepped: "middle", fill: "origin", borderWidth: 1},
};

function createAxisOptions(label, isLogarithmic) {
  // Nine digits distinguish adjacent ticks and hide floating-point rounding error.
  const formatTick = (value) => formatNumber(value, 9);
  const isPowerOfTen = (value) => /^1e/.test(value.toExponential(3).replace(".000", ""));
  const ticks =
      {color: getThemeColor("muted"), maxRotation: 0, autoSkipPadding: 14, callback: formatTick};
  if (isLogarithmic) {
    ticks.callback = (value, _, allTicks) =>
        (allTicks.length <= 10 || isPowerOfTen(value) ? formatTick(value) : null);
  } else {
    ticks.maxTicksLimit = 7;
  }
  return {
    type: isLogarithmic ? "logarithmic" : "linear",
    ticks,
    title: {display: Boolean(label), text: label, color: getThemeColor("muted"), padding: 0},
    grid: {color: getThemeColor("grid"), drawBorder: false, tickLength: 6},
  };
}

/** Removes the ticks that Chart.js adds at the data bounds, which overlap the regular ticks. */
function removeIrregularEndTicks(scale) {
  const {ticks} = scale;
  if (ticks.length < 4) return;
  const getSpacing = (i) => ticks[i + 1].value - ticks[i].value;
  const isIrregular = (i) => Math.abs(getSpacing(i) / getSpacing(1) - 1) > 1e-6;
  scale.ticks =
      ticks.slice(isIrregular(0) ? 1 : 0, isIrregular(ticks.length - 2) ? -1 : undefined);
}

/** Adds the time of day below each tick, with the date if the axis spans more than a day. */
function addTimeLabels(scale, getTimeAt) {
  const formatStep = scale.ticks.callback;
  scale.ticks.callback = (step, _, allTicks) => {
    const times = allTicks.map(({value}) => getTimeAt(value)).filter(Boolean);
    if (!getTimeAt(step)) return formatStep(step);
    const timestamp = new Date(getTimeAt(step) * 1000).toLocaleString("sv-SE");
    const spansDays = times.at(-1) - times[0] > 86400;
    return [formatStep(step), spansDays ? timestamp.slice(5, 16) : timestamp.slice(11)];
  };
}

/**
 * One chart in a <figure>. `render` takes a spec {title, note, x_label, y_label, log_x, log_y,
 * x_range, y_min, series}. A series is {name, x, y, look, color, low, high}: null is a gap, `look`
 * is a key of DATASET_STYLES, `color` names a CSS variable, and `low` and `high` bound a band.
 *
 * A spec may also have `highlights`, each an x interval {from, to, color}; `x_time(x)`, which
 * returns Unix time in seconds; and `zoom(from, to)`, called when the user drags over a range.
 */
class Plot {
  constructor(figure = createElement("figure")) {
    this.figure = figure;
    this.caption = createElement("figcaption");
    this.legend = createElement("div.legend");
    const canvas = createElement("canvas");
    canvas.setAttribute("role", "img");
    figure.classList.add("plot");
    figure.append(this.caption, createElement("div.canvas", canvas), this.legend);
    const plugins = [{id: "highlights", beforeDatasetsDraw: (chart) => this.drawHighlights(chart)}];
    this.chart = new Chart(canvas, {type: "line", data: {datasets: []}, plugins});
    this.enableDragToZoom(canvas);
  }

  enableDragToZoom(canvas) {
    const getValueAt = (event) => {
      const {x} = this.chart.scales;
      return x.getValueForPixel(Math.min(Math.max(event.offsetX, x.left), x.right));
    };
    canvas.onpointerdown = (event) => {
      if (!this.spec?.zoom || event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      const value = getValueAt(event);
      this.drag = {from: value, to: value, color: "series-0", startPixel: event.offsetX};
    };
    canvas.onpointermove = (event) => {
      if (!this.drag) return;
      this.drag.to = getValueAt(event);
      this.chart.draw();
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      const {drag} = this;
      this.drag = undefined;
      if (drag && event.type === "pointerup" && Math.abs(event.offsetX - drag.startPixel) > 5) {
        this.spec.zoom(Math.min(drag.from, drag.to), Math.max(drag.from, drag.to));
      }
      this.chart.draw();
    };
  }

  drawHighlights({ctx, chartArea: area, scales: {x}}) {
    const toPixel = (value) =>
        Math.min(Math.max(x.getPixelForValue(value), area.left), area.right);
    for (const {from, to, color} of [...this.spec?.highlights ?? [], this.drag].filter(Boolean)) {
      const [left, right] = [toPixel(Math.min(from, to)), toPixel(Math.max(from, to))];
      ctx.fillStyle = `${getThemeColor(color)}2a`;
      ctx.fillRect(left, area.top, Math.max(right - left, 2), area.height);
    }
  }

  render(spec) {
    this.spec = spec;
    let paletteIndex = 0;
    const colorByLook = {limit: "bad", target: "target"};
    const colors = spec.series.map((series) => getThemeColor(
        series.color ?? colorByLook[series.look] ?? `series-${paletteIndex++ % PALETTE_SIZE}`));
    this.caption.replaceChildren(createElement("span", spec.title), createElement("b", spec.note));
    this.chart.canvas.setAttribute("aria-label", spec.title);
    this.legend.replaceChildren(...spec.series.flatMap(
        (series, i) => (series.name ? [Plot.createLegendEntry(series, colors[i])] : [])));
    this.chart.data.datasets =
        spec.series.flatMap((series, i) => Plot.createDatasets(series, colors[i]));
    this.chart.options = Plot.createOptions(spec);
    this.chart.update("none");
  }

  destroy() {
    this.chart.destroy();
    this.figure.remove();
  }

  static createLegendEntry(series, color) {
    const swatch = createElement(`i.${series.y ? series.look ?? "line" : "bars"}`);
    swatch.style.color = color;
    return createElement("span", swatch, series.name);
  }

  static createDatasets(series, color) {
    const style = DATASET_STYLES[series.look ?? "line"];
    const toPoints = (values) => values.map((y, i) => ({x: series.x?.[i] ?? i, y: y ?? NaN}));
    const datasets = [];
    if (series.y) {
      // An isolated value has no line segment, so it needs a marker to be visible.
      const isIsolated = ({dataIndex: i}) => (series.y[i - 1] ?? series.y[i + 1] ?? null) === null;
      const opacity = {cloud: "55", bars: "40"}[series.look] ?? "";
      datasets.push({
        label: series.name, data: toPoints(series.y), borderColor: color, borderWidth: 1.5,
        backgroundColor: color + opacity, borderJoinStyle: "round",
        pointRadius: (point) => (isIsolated(point) ? 2 : 0), ...style,
      });
    }
    if (series.low?.length) {
      const bandEdge =
          {borderWidth: 0, pointRadius: 0, pointHoverRadius: 0, stepped: style.stepped};
      datasets.push({...bandEdge, data: toPoints(series.low)});
      datasets.push(
          {...bandEdge, data: toPoints(series.high), fill: "-1", backgroundColor: `${color}30`});
    }
    return datasets;
  }

  static createOptions(spec) {
    const isScatterPlot = spec.series.some((series) => series.look === "cloud");
    const x = createAxisOptions(spec.x_label, spec.log_x);
    if (!isScatterPlot) x.bounds = "data";
    if ((spec.x_label ?? "step") === "step") x.ticks.precision = 0;
    if (!spec.log_x) x.afterBuildTicks = removeIrregularEndTicks;
    if (spec.x_range) [x.min, x.max] = spec.x_range;
    if (spec.x_time) addTimeLabels(x, spec.x_time);
    const y = createAxisOptions(spec.y_label, spec.log_y);
    y.min = spec.y_min;
    // A minimum width aligns the x axes of stacked charts.
    y.afterFit = (scale) => (scale.width = Math.max(scale.width, 48));
    return {
      animation: false,
      parsing: false,
      maintainAspectRatio: false,
      interaction: {mode: "nearest", axis: isScatterPlot ? "xy" : "x", intersect: false},
      scales: {x, y},
      plugins: {
        legend: {display: false},
        tooltip: {
          filter: (item) => item.dataset.label !== undefined,
          callbacks: {
            title: (items) => items.slice(0, 1).map(
                (item) => `${spec.x_label ?? "step"} ${formatNumber(item.parsed.x, 7)}`),
            label: (item) => ` ${item.dataset.label} ${formatNumber(item.parsed.y, 6)}`,
          },
        },
      },
    };
  }
}

Chart.defaults.font.family = "system-ui, sans-serif";
Chart.defaults.font.size = 11;

// A report embeds each chart spec in a data attribute.
for (const figure of document.querySelectorAll("figure[data-chart]")) {
  const plot = new Plot(figure);
  plot.render(JSON.parse(figure.dataset.chart));
  matchMedia("(prefers-color-scheme: dark)").addEventListener(
      "change", () => plot.render(plot.spec));
}
