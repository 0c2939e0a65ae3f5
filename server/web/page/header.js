// What stands above the panels: the title, the totals, the notices and the download menu.
// The three actions keep their places in every state, so that none moves under the pointer.
import { isLive } from "./api.js";
import { byId, element, fieldById, reconcile, setText, showText } from "./dom.js";
import { count, duration, shortCount } from "./units.js";

/** @import {Format, Recording, View} from "./api.js" */

const STATES = {
  attaching: "Attaching",
  recording: "Recording",
  stopping: "Stopping",
  finished: "Finished",
  failed: "Failed",
};

/** @type {Format} */
const TRACE = { name: "nettrace", summary: "The whole trace, for blockpipe", suffix: ".nettrace" };

/** @param {View | null} view */
function showTotals(view) {
  const totals = !view ? [] : [
    ["Duration", duration(view.duration_ns), ""],
    ["Samples", shortCount(view.samples), count(view.samples)],
    ["Calls", shortCount(view.calls), count(view.calls)],
    ["Blocks", shortCount(view.blocks), count(view.blocks)],
  ];
  reconcile(byId("totals"), totals, {
    key: ([label]) => label,
    create: () => element("div", {}, element("dt"), element("dd")),
    update(item, [label, value, exact]) {
      setText(item.children[0], label);
      setText(item.children[1], value);
      item.title = exact;
    },
  });
}

/**
 * @param {Recording} recording
 * @param {View} view
 */
function noticesOf(recording, view) {
  const { message } = recording;
  if (message) return [`The recording ended early: ${message}.`, ...view.notices];
  if (!view.cut_reason || isLive(recording)) return view.notices;
  return [`The trace is incomplete, and shown up to its end: ${view.cut_reason}.`, ...view.notices];
}

function closeMenu() {
  byId("download").removeAttribute("open");
  byId("download-label").focus();
}

export function listenForMenuDismissal() {
  const menu = byId("download");
  document.addEventListener("click", (event) => {
    if (!event.composedPath().includes(menu)) menu.removeAttribute("open");
  });
  menu.onkeydown = (event) => {
    if (event.key === "Escape") closeMenu();
  };
}

/**
 * @param {Recording} recording
 * @param {View | null} view
 * @param {(recording: Recording, format: Format) => void} onDownload
 */
function showActions(recording, view, onDownload) {
  fieldById("stop").disabled = !isLive(recording) || recording.state === "stopping";
  fieldById("discard").disabled = isLive(recording);
  byId("download").inert = !view;
  setText(byId("download-label"), isLive(recording) ? "Stop and download" : "Download");
  reconcile(byId("formats"), [TRACE, ...(view?.formats ?? [])], {
    steady: true,
    key: (format) => format.name,
    create: () => element("button", {}, "", element("small")),
    update(button, format) {
      setText(button.childNodes[0], format.name);
      setText(button.childNodes[1], format.summary);
      button.value = format.name;
      button.onclick = () => {
        closeMenu();
        onDownload(recording, format);
      };
    },
  });
}

/**
 * @param {Recording} recording
 * @param {string} label
 * @param {View | null} view
 * @param {(recording: Recording, format: Format) => void} onDownload
 */
export function showHeader(recording, label, view, onDownload) {
  document.title = `${label} – Blockpipe`;
  setText(byId("title"), label);
  byId("title").title = recording.title;
  const endedEarly = recording.state === "finished" && recording.message;
  setText(byId("state"), endedEarly ? "Ended early" : STATES[recording.state]);
  byId("state").dataset.state = endedEarly ? "failed" : recording.state;
  const facts = [
    recording.runtime ?? view?.runtime,
    view?.pid && `pid ${view.pid}`,
    view?.samples && (view.cpu_clock ? "CPU time" : "wall time"),
  ];
  setText(byId("subtitle"), ["", ...facts.filter(Boolean)].join(" · "));
  showTotals(view);
  showText(byId("notice"), view && noticesOf(recording, view).join(" "));
  showActions(recording, view, onDownload);
}
