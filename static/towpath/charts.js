// Draws a consumer's charts and keeps them fed. Each caption is the chart's legend and its text
// summary: the latest values, or those under the pointer.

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
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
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
    const times = (_, ticks) => ticks.map((tick) => `${clock(tick)} UTC`);
    const line = (label, index) => ({
      label,
      stroke: () => colour(index),
      width: 1.5,
      points: { size: 2.5 },
    });
    const describe = (plot) => this.describe(plot);
    return {
      ...this.size(),
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, sync: { key: "consumer" } },
      scales: { y: { range: (_, min, max) => [0, Math.max(max ?? 0, this.leastTop) * 1.2] } },
      axes: [
        { ...axis, size: 28, space: 80, incrs: [60, 120, 300, 600], values: times },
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
      ctx.beginPath();
      ctx.moveTo(x, bbox.top);
      ctx.lineTo(x, bbox.top + bbox.height);
      ctx.stroke();
      if (x < labelledFrom) {
        const half = ctx.measureText(kind).width / 2;
        ctx.fillText(kind, Math.max(x, bbox.left + half), bbox.top);
        labelledFrom = x - half - 28 * scale;
      }
    }
    ctx.restore();
  }

  describe({ cursor, data: [times, ...series] }) {
    const pointed = cursor.idx ?? null;
    if (!series.some((values) => values.some((value) => value !== null))) {
      this.caption.replaceChildren("No recent readings.");
      return;
    }
    const entries = series.map((values, index) => {
      // Only a recent reading may stand for now.
      const latest = values.slice(-3).findLast((value) => value !== null);
      const value = pointed === null ? latest : values[pointed];
      const swatch = element("i");
      swatch.style.background = colour(index);
      const text = value === null || value === undefined ? "–" : exact.format(value);
      return element("span", swatch, `${this.labels[index]} `, element("b", text));
    });
    if (pointed !== null) {
      const kinds = this.marks.filter(({ at }) => at === times[pointed]).map(({ kind }) => kind);
      entries.push(element("span", [`${clock(times[pointed], 19)} UTC`, ...kinds].join(", ")));
    }
    this.caption.replaceChildren(...entries);
  }
}

const board = document.querySelector("[data-charts]");
const charts = [...board.querySelectorAll("[data-chart]")].map((figure) => new Chart(figure));

async function refresh() {
  // A failed request leaves the charts as they are: the page's own notice says that it is stale.
  const response = await fetch(board.dataset.charts).catch(() => null);
  if (!response?.ok) return;
  const data = await response.json();
  for (const chart of charts) chart.show(data);
}

refresh();
setInterval(() => document.hidden || refresh(), REFRESH_MS);
