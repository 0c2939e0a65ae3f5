// Time from left to right, stacked by the innermost function. A drag selects a range.
import { go, place } from "./address.js";
import { byId, element, reconcile, setText, svgElement } from "./dom.js";
import { showTracks } from "./tracks.js";
import { duration, percent } from "./units.js";

/** @import {Series, TimelineData} from "./api.js" */
/** @typedef {{from_ns: number, until_ns: number}} Range */

const COLOURS = ["0", "1", "2", "3", "4", "5"];
const HOST = "[host]";
const MOST_TICKS = 10;
const LEAST_DRAG_PIXELS = 4;
const KEY_STEPS = 20;

/** @param {Series} series */
const keyOf = (series) => JSON.stringify([series.module, series.name, series.line]);

/** @returns {Range | null} */
function selectedRange() {
  const { from_ns: from = 0, until_ns: until } = place();
  return until ? { from_ns: Number(from), until_ns: Number(until) } : null;
}

/** @param {Range | null} range */
const select = (range) => go(range ?? { from_ns: null, until_ns: null });

/** @param {number} durationNs */
function drawAxis(durationNs) {
  const magnitude = 10 ** Math.floor(Math.log10(durationNs / MOST_TICKS));
  const steps = [1, 2, 5, 10].map((factor) => factor * magnitude);
  const step = steps.find((candidate) => durationNs / candidate <= MOST_TICKS) ?? durationNs;
  const [unitNs, unit] = step < 1e8 ? [1e6, "ms"] : [1e9, "s"];
  const ticks = [];
  for (let ns = 0; ns < 0.96 * durationNs; ns += step) {
    const tick = element("span", {}, `${Number((ns / unitNs).toPrecision(6))} ${unit}`);
    tick.style.left = `${(100 * ns) / durationNs}%`;
    ticks.push(tick);
  }
  byId("axis").replaceChildren(...ticks);
}

export class Timeline {
  /** @type {Pick<TimelineData, "bucket_ns" | "duration_ns" | "series">} */
  #data = { bucket_ns: 1, duration_ns: 1, series: [] };
  #drawnText = "";
  #isEmpty = true;
  /** @type {Map<string, string>} */
  #colours = new Map();
  /** @type {{x: number, ns: number} | null} */
  #dragStart = null;
  /** @type {Range | null} what the drag covers so far */
  #dragged = null;

  constructor() {
    const area = byId("timeline");
    area.onpointerdown = (event) => {
      if (event.button !== 0) return;
      area.setPointerCapture(event.pointerId);
      this.#dragStart = { x: event.clientX, ns: this.#timeAt(event) };
      this.#drag(event);
    };
    area.onpointermove = (event) => (this.#dragStart ? this.#drag(event) : this.#describe(event));
    area.onlostpointercapture = () => {
      this.#dragStart = null;
      select(this.#dragged);
      this.showRange();
    };
    area.onkeydown = (event) => this.#press(event);
    byId("whole").onclick = () => select(null);
  }

  reset() {
    this.#colours.clear();
    this.#drawnText = "";
  }

  /** @param {TimelineData} data */
  show(data) {
    const text = JSON.stringify(data);
    if (text !== this.#drawnText) this.#draw(data);
    this.#drawnText = text;
    byId("timeline-panel").hidden = this.#isEmpty && !selectedRange();
    this.showRange();
  }

  /** @param {TimelineData} data */
  #draw(data) {
    this.#data = { ...data, duration_ns: Math.max(data.duration_ns, 1) };
    const drawn = data.series.filter((series) => series.ns.some(Boolean));
    this.#assignColours(drawn);
    this.#drawBars(drawn);
    reconcile(byId("legend"), drawn, {
      key: keyOf,
      create: () => element("li"),
      update: (item, series) => {
        setText(item, (item.title = series.name ?? "other"));
        item.dataset.colour = this.#colourOf(series);
      },
    });
    showTracks(data);
    const tracks = data.frames.length + data.pauses.length + data.gauges.length;
    this.#isEmpty = drawn.length + tracks === 0;
    drawAxis(this.#data.duration_ns);
  }

  /** @param {Series} series */
  #colourOf(series) {
    return series.name === HOST ? "host" : (this.#colours.get(keyOf(series)) ?? "other");
  }

  /**
   * A function keeps its colour for as long as it stays among the hottest.
   * @param {Series[]} drawn
   */
  #assignColours(drawn) {
    const keys = drawn.filter(({ name }) => name !== null && name !== HOST).map(keyOf);
    this.#colours = new Map([...this.#colours].filter(([key]) => keys.includes(key)));
    for (const key of keys) {
      const taken = [...this.#colours.values()];
      const free = COLOURS.find((colour) => !taken.includes(colour));
      if (free && !this.#colours.has(key)) this.#colours.set(key, free);
    }
  }

  /** @param {Series[]} drawn */
  #drawBars(drawn) {
    const { bucket_ns: bucketNs, duration_ns: durationNs } = this.#data;
    /** @type {number[]} */
    const tops = [];
    const paths = drawn.map((series) => {
      const bars = series.ns.map((ns, bucket) => {
        const threads = ns / bucketNs;
        tops[bucket] = (tops[bucket] ?? 0) + threads;
        return ns ? `M${bucket} ${-tops[bucket]}h1v${threads}h-1z` : "";
      });
      return svgElement("path", { d: bars.join(""), "data-colour": this.#colourOf(series) });
    });
    const height = Math.max(1, ...tops);
    byId("bars").setAttribute("viewBox", `0 ${-height} ${durationNs / bucketNs} ${height}`);
    byId("bars").replaceChildren(...paths);
  }

  showRange() {
    const range = this.#dragStart ? this.#dragged : selectedRange();
    const brush = byId("brush");
    brush.hidden = byId("whole").hidden = !range;
    setText(byId("range"), range ? `${duration(range.from_ns)} – ${duration(range.until_ns)}` : "");
    if (!range) return;
    brush.style.left = `${(100 * range.from_ns) / this.#data.duration_ns}%`;
    brush.style.width = `${(100 * (range.until_ns - range.from_ns)) / this.#data.duration_ns}%`;
  }

  /** @param {PointerEvent} event */
  #timeAt(event) {
    const box = byId("timeline").getBoundingClientRect();
    const share = Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
    return Math.round(share * this.#data.duration_ns);
  }

  /** @param {PointerEvent} event */
  #describe(event) {
    const ns = this.#timeAt(event);
    const bucket = Math.floor(ns / this.#data.bucket_ns);
    const present = this.#data.series.filter((series) => series.ns[bucket] > 0);
    const whole = present.reduce((sum, series) => sum + series.ns[bucket], 0);
    const shares = present.map(
      (series) => `${percent(series.ns[bucket] / whole)} ${series.name ?? "other"}`,
    );
    byId("timeline").title = [`At ${duration(ns)}; drag to select`, ...shares].join("\n");
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    const start = this.#dragStart;
    if (!start) return;
    const ns = this.#timeAt(event);
    const isClick = Math.abs(event.clientX - start.x) < LEAST_DRAG_PIXELS || ns === start.ns;
    const range = { from_ns: Math.min(ns, start.ns), until_ns: Math.max(ns, start.ns) };
    this.#dragged = isClick ? null : range;
    this.showRange();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.key === "Escape") select(null);
    if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") return;
    event.preventDefault();
    const endNs = this.#data.duration_ns;
    const stepNs = Math.ceil(endNs / KEY_STEPS);
    const range = selectedRange();
    const moveNs = !range ? 0 : event.key === "ArrowLeft" ? -stepNs : stepNs;
    const old = range ?? { from_ns: 0, until_ns: stepNs };
    const widthNs = old.until_ns - old.from_ns + (event.shiftKey ? moveNs : 0);
    const keptNs = Math.min(endNs, Math.max(stepNs, widthNs));
    const startNs = old.from_ns + (event.shiftKey ? 0 : moveNs);
    const fromNs = Math.max(0, Math.min(endNs - keptNs, startNs));
    select({ from_ns: fromNs, until_ns: fromNs + keptNs });
  }
}
