// What stands above the panels: the title, the totals, the notices and the download menu.
import { isLive } from "./api.js";
import { byId, element, fieldById, reconcile, setText, showText } from "./dom.js";
import { count, duration, shortCount, withoutFolders } from "./units.js";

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
  const isCut = view.cut_reason && !isLive(recording);
  return [
    isCut && `The trace is incomplete, and shown up to its end: ${view.cut_reason}.`,
    recording.message && `The recording ended early: ${recording.message}.`,
    view.lost_events > 0 && `${count(view.lost_events)} samples or events were lost.`,
    view.counts_out_of_range && "No counts were taken in this range; select a wider one.",
    view.flame_is_cut && "The call tree is too large, so the flame graph shows only a part.",
    view.notice,
  ].filter(Boolean);
}

/**
 * @param {Recording} recording
 * @param {View | null} view
 * @param {(format: Format) => void} onDownload
 */
export function showHeader(recording, view, onDownload) {
  const title = withoutFolders(recording.title);
  document.title = `${title} – Blockpipe`;
  setText(byId("title"), title);
  byId("title").title = recording.title;
  setText(byId("state"), STATES[recording.state]);
  byId("state").dataset.state = recording.state;
  const facts = [
    recording.runtime ?? view?.runtime,
    view?.pid && `pid ${view.pid}`,
    view?.samples && (view.cpu_clock ? "CPU time" : "wall time"),
  ];
  setText(byId("subtitle"), ["", ...facts.filter(Boolean)].join(" · "));
  showTotals(view);
  showText(byId("notice"), view && noticesOf(recording, view).join(" "));

  byId("stop").hidden = !isLive(recording);
  fieldById("stop").disabled = recording.state === "stopping";
  byId("discard").hidden = isLive(recording);
  byId("download").hidden = !view;
  setText(byId("download-label"), isLive(recording) ? "Stop and download" : "Download");
  reconcile(byId("formats"), [TRACE, ...(view?.formats ?? [])], {
    key: (format) => format.name,
    create: () => element("button", {}, "", element("small")),
    update(button, format) {
      setText(button.childNodes[0], format.name);
      setText(button.childNodes[1], format.summary);
      button.value = format.name;
      button.onclick = () => onDownload(format);
    },
  });
}

/**
 * The name of the script, the file or the page, without its suffix.
 * @param {string} title
 */
function subjectOf(title) {
  const words = withoutFolders(title).split(" ");
  const script = words.slice(1).find((word) => /^\w.*\./.test(word)) ?? words[0];
  const [host, ...path] = script.split("/").filter(Boolean);
  return path.at(-1)?.split(".")[0] ?? (script.includes("/") ? host : script.split(".")[0]) ?? "";
}

/**
 * @param {Blob} content
 * @param {string} title a command line, a page's address or a file's name
 * @param {Format} format
 */
export function saveFile(content, title, format) {
  const stem = subjectOf(title).replace(/[^\p{L}\p{N}-]+/gu, "_").slice(0, 80) || "profile";
  const link = element("a", { href: URL.createObjectURL(content), download: stem + format.suffix });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
