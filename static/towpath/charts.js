// Draws a consumer's charts and keeps them fed. Each caption is the chart's legend and its text
// summary: the latest values and the peak, or the values under the pointer.

const REFRESH_MS = 5000;
const PALETTE = {
  light: ["#0b7f7f", "#c27c0e", "#c2413a", "#3566c4", "#8452b8", "#4d8a2a", "#b8478f", "#66757a"],
  dark: ["#4fd0c5", "#f2c66d", "#ff8c82", "#85b1fa", "#c2a0f2", "#9bd46e", "#f291cd", "#a5b4b8"],
};
const INK = { light: "#5a686b", dark: "#94a5a8" };
const GRID = { light: "#ecebe4", dark: "#202d30" };

const theme = () => document.documentElement.dataset.bsTheme;
const colour = (index) => PALETTE[theme()][index % PALETTE.light.length];
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const exact = (value) => (value < 1 ? compact : whole).format(value);

const DAY = 86400;
const TICKS = [60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
const dates = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const date = (seconds) => dates.format(seconds * 1000);
const clock = (seconds, end = 16) => new Date(seconds * 1000).toISOString().slice(11, end);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

class Chart {
  constructor(figure) {
    this.key = figure.dataset.chart;
    this.leastTop = Number(figure.dataset.leastTop);
    this.area = figure.querySelector(".plot");
    this.caption = figure.querySelector("figcaption");
    new ResizeObserver(() => this.plot?.setSize(this.size())).observe(this.area);
    document.addEventListener("theme", () => this.plot?.redraw(false));
  }

  size() {
    return { width: this.area.clientWidth, height: this.area.clientHeight };
  }

  show(charts) {
    const labels = Object.keys(charts[this.key]);
    const data = [charts.times, ...Object.values(charts[this.key])];
    this.marks = charts.marks;
    this.step = charts.step;
    if (this.plot && labels.join() === this.labels.join()) {
      this.plot.setData(data);
    } else {
      this.labels = labels;
      this.plot?.destroy();
      this.plot = new uPlot(this.options(), data, this.area);
    }
  }

  options() {
    const axis = {
      stroke: () => INK[theme()],
      font: "11px system-ui, sans-serif",
      ticks: { show: false },
      grid: { stroke: () => GRID[theme()], width: 1 },
    };
    const times = (_, ticks) =>
      ticks.map((tick) => (tick % DAY ? `${clock(tick)} UTC` : date(tick)));
    const line = (label, index) => ({
      label,
      stroke: () => colour(index),
      width: 1.5,
      points: { size: 2.5 },
    });
    const describe = (plot) => this.describe(plot);
    return {
      ...this.size(),
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "UTC"),
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, sync: { key: "consumer" } },
      scales: { y: { range: (_, min, max) => [0, Math.max(max ?? 0, this.leastTop) * 1.2] } },
      axes: [
        { ...axis, size: 28, space: 80, incrs: TICKS, values: times },
        { ...axis, size: 46, values: (_, ticks) => ticks.map(compact.format) },
      ],
      series: [{}, ...this.labels.map(line)],
      hooks: { draw: [(plot) => this.drawMarks(plot), describe], setCursor: [describe] },
    };
  }

  drawMarks(plot) {
    const { ctx, bbox } = plot;
    const scale = uPlot.pxRatio;
    let labelledFrom = Infinity;
    ctx.save();
    ctx.strokeStyle = ctx.fillStyle = INK[theme()];
    ctx.lineWidth = scale;
    ctx.setLineDash([2 * scale, 3 * scale]);
    ctx.font = `${10 * scale}px system-ui, sans-serif`;
    ctx.textAlign = "center";
    ctx.textBaseline = "bottom";
    for (const { at, kind } of this.marks.toReversed()) {
      const x = Math.round(plot.valToPos(at, "x", true));
      ctx.globalAlpha = this.marks.length > 20 ? 0.3 : 1;
      ctx.beginPath();
      ctx.moveTo(x, bbox.top);
      ctx.lineTo(x, bbox.top + bbox.height);
      ctx.stroke();
      ctx.globalAlpha = 1;
      const half = ctx.measureText(kind).width / 2;
      const centre = Math.min(Math.max(x, bbox.left + half), bbox.left + bbox.width - half);
      if (centre + half < labelledFrom) {
        ctx.fillText(kind, centre, bbox.top);
        labelledFrom = centre - half - 6 * scale;
      }
    }
    ctx.restore();
  }

  describe({ cursor, data: [times, ...series] }) {
    const pointed = cursor.idx ?? null;
    if (!series.some((values) => values.some((value) => value !== null))) {
      this.caption.replaceChildren("No readings in this period.");
      return;
    }
    const entries = series.map((values, index) => {
      // Only a recent reading may stand for now.
      const latest = values.slice(-3).findLast((value) => value !== null);
      const value = pointed === null ? latest : values[pointed];
      const swatch = element("i");
      swatch.style.background = colour(index);
      const text = value === null || value === undefined ? "–" : exact(value);
      return element("span", swatch, `${this.labels[index]} `, element("b", text));
    });
    const text = pointed === null ? this.sumUp(times, series) : this.at(times[pointed]);
    const summary = element("span", text);
    summary.className = "summary";
    this.caption.replaceChildren(...entries, summary);
  }

  sumUp(times, series) {
    const peaks = times.map((_, index) => Math.max(...series.map((values) => values[index] ?? 0)));
    const peak = Math.max(...peaks);
    if (peak === 0) return "Every reading is zero.";
    return `Peak ${exact(peak)} at ${this.at(times[peaks.lastIndexOf(peak)])}.`;
  }

  at(time) {
    const kinds = this.marks.filter(({ at }) => at === time).map(({ kind }) => kind);
    const when = this.step < 60 ? clock(time, 19) : `${date(time)} ${clock(time)}`;
    return [`${when} UTC`, ...kinds].join(", ");
  }
}

const board = document.querySelector("[data-charts]");
const charts = [...board.querySelectorAll("[data-chart]")].map((figure) => new Chart(figure));

async function draw() {
  // A failed request leaves the charts as they are: the page's own notice says that it is stale.
  const data = await fetch(board.dataset.charts)
    .then((response) => response.ok && response.json())
    .catch(() => null);
  if (data) for (const chart of charts) chart.show(data);
}

async function refresh() {
  if (!document.hidden || !charts[0].plot) await draw();
  // A long range has long steps, and little that is new.
  setTimeout(refresh, Math.min(Math.max(REFRESH_MS, (charts[0].step ?? 0) * 250), 60_000));
}

refresh();
