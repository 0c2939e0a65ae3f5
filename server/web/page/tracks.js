// What runs along the timeline besides samples: marked frames, pauses and gauges.
import { go } from "./address.js";
import { byId, element, reconcile, setText, svgElement } from "./dom.js";
import { duration, reading } from "./units.js";

/** @import {Gauge, Span, TimelineData} from "./api.js" */

const SLOWEST_OFFERED = 3;

/** @param {Span} span */
const select = ({ start_ns: start, duration_ns: length }) =>
  go({ from_ns: start, until_ns: start + Math.max(1, length) });

/** @param {Span} span */
const keyOf = (span) => `${span.start_ns} ${span.duration_ns} ${span.name}`;

/**
 * A span's bar is as high as the span is long, so the slow ones stand out however narrow they are.
 * @param {"frames" | "pauses"} kind
 * @param {TimelineData} data
 */
function showSpans(kind, data) {
  const spans = data[kind];
  byId(kind).hidden = spans.length === 0;
  reconcile(byId(`${kind}-bars`), spans, {
    key: keyOf,
    create: () => element("span"),
    update(bar, span) {
      bar.style.left = `${(100 * span.start_ns) / data.duration_ns}%`;
      bar.style.width = `${(100 * span.duration_ns) / data.duration_ns}%`;
      bar.style.height = `${(100 * span.duration_ns) / spans[0].duration_ns}%`;
      bar.title = `${span.name}: ${duration(span.duration_ns)} at ${duration(span.start_ns)}`;
      bar.onclick = () => select(span);
    },
  });
  reconcile(byId(`${kind}-slowest`), spans.slice(0, SLOWEST_OFFERED), {
    key: keyOf,
    create: () => element("button"),
    update(button, span) {
      setText(button, `${span.name} ${duration(span.duration_ns)}`);
      button.onclick = () => select(span);
    },
  });
}

/**
 * @param {HTMLElement} track
 * @param {Gauge} gauge
 * @param {number} durationNs
 */
function updateGauge(track, { name, unit, least, most, last, points }, durationNs) {
  const [label, chart] = track.children;
  const range = least < most ? ` (${reading(least, unit)} to ${reading(most, unit)})` : "";
  setText(label, `${name}: ${reading(last, unit)}${range}`);
  const floor = Math.min(0, least);
  const span = most - floor || 1;
  const heights = points.map(([ns, value]) => [ns / durationNs, 1 - (value - floor) / span]);
  // One reading makes no line, so it is drawn twice, as a dot.
  const isLone = heights.length === 1;
  chart.children[0].classList.toggle("lone", isLone);
  chart.children[0].setAttribute("points", (isLone ? [heights, heights] : heights).join(" "));
}

/** @param {TimelineData} data */
export function showTracks(data) {
  showSpans("frames", data);
  showSpans("pauses", data);
  const stretched = { viewBox: "0 -0.1 1 1.2", preserveAspectRatio: "none" };
  const chart = () => svgElement("svg", stretched, svgElement("polyline"));
  reconcile(byId("gauges"), data.gauges, {
    key: (gauge) => gauge.name,
    create: () => element("div", { className: "track" }, element("p"), chart()),
    update: (track, gauge) => updateGauge(track, gauge, data.duration_ns),
  });
}
