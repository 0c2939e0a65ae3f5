// The row of choices: which measure, whose part of it, and what to compare it with.
import { go, place } from "./address.js";
import { byId, element, fieldById, reconcile, setText } from "./dom.js";
import { labelOf } from "./sidebar.js";
import { capitalised, duration } from "./units.js";

/** @import {Changes} from "./address.js" */
/** @import {State, View, Worker} from "./api.js" */
/** @typedef {[value: string, text: string]} Option */

export const HEAP = "heap";
const RANGE = "range";

/** @type {Map<string, string>} by menu, the options that it is known to have, in their order */
const filled = new Map();

/**
 * @param {HTMLElement} menu
 * @param {Option[]} options
 */
function setOptions(menu, options) {
  reconcile(menu, options, {
    steady: true,
    key: ([value]) => value,
    create: () => element("option"),
    update(option, [value, text]) {
      option.value = value;
      setText(option, text);
    },
  });
}

/**
 * A menu with nothing to choose from is hidden.
 * @param {string} id
 * @param {Option[]} options
 * @param {string} chosen
 */
function fill(id, options, chosen) {
  const menu = fieldById(id);
  menu.hidden = options.length < 2;
  const wanted = JSON.stringify(options);
  if (filled.get(id) !== wanted) setOptions(menu, options);
  filled.set(id, menu.matches(":hover") ? "" : wanted);
  if (menu.value !== chosen) menu.value = chosen;
}

/**
 * @param {"process" | "thread" | "task"} kind
 * @param {string} plural
 * @param {Worker[]} workers
 */
function fillWorkers(kind, plural, workers) {
  const chosen = place()[kind] ?? "";
  /** @type {(worker: Worker) => Option} */
  const optionOf = ({ id, name, ns }) =>
    [id, `${name || `${capitalised(kind)} ${id}`} · ${duration(ns)}`];
  const isChoice = workers.length > 1 || chosen || kind === "task";
  fill(kind, [["", `All ${plural}`], ...(isChoice ? workers.map(optionOf) : [])], chosen);
}

/** @param {View} view */
function fillTimes(view) {
  const chosen = place().time ?? "";
  /** @type {Option[]} */
  const options = [["", view.idle_ns > 0 ? "Without idle time" : "All time"]];
  if (view.idle_ns > 0 || chosen === "all") options.push(["all", "With idle time"]);
  if (view.waiting_ns > 0 || chosen === "running") options.push(["running", "Running only"]);
  fill("time", view.measure === "time" ? options : [], chosen);
}

/** @param {State} state */
function fillBases(state) {
  const { recording, base, base_from_ns: from, base_until_ns: until, until_ns: selected } = place();
  const others = state.recordings.filter(({ id, bytes }) => `${id}` !== recording && bytes > 0);
  /** @type {Option[]} */
  const options = [["", "Compare with…"]];
  const range = `${duration(Number(from ?? 0))} – ${duration(Number(until))}`;
  if (until) options.push([RANGE, `Base: ${range}`]);
  for (const other of others) options.push([`${other.id}`, `Base: ${labelOf(other, state)}`]);
  fill("base", options, until ? RANGE : (base ?? ""));
  byId("use-as-base").hidden = !selected;
}

/**
 * @param {View | null} view null for a file that holds only a heap
 * @param {State} state
 */
export function showControls(view, state) {
  byId("controls").hidden = !view;
  if (!view) return;
  const showsHeap = place().measure === HEAP;
  /** @type {Option[]} */
  const measures = view.measures.map(({ name, title }) => [name, capitalised(title)]);
  if (view.has_heap && measures.length === 0) measures.push([view.measure, "Overview"]);
  if (view.has_heap) measures.push([HEAP, "Heap snapshot"]);
  fill("measure", measures, showsHeap ? HEAP : view.measure);
  byId("narrowing").hidden = showsHeap;
  fillTimes(view);
  fillWorkers("process", "processes", view.processes);
  fillWorkers("thread", "threads", view.threads);
  fillWorkers("task", "tasks", view.tasks);
  fillBases(state);
  byId("inverted").ariaPressed = String(Boolean(place().inverted));
  byId("inverted").hidden = view.samples === null;
}

/** @type {Changes} */
const WHOLE_BASE = { base_from_ns: null, base_until_ns: null };

export function listenToControls() {
  for (const key of /** @type {const} */ (["measure", "time", "process", "thread", "task"])) {
    byId(key).onchange = () => go({ [key]: fieldById(key).value });
  }
  byId("base").onchange = () => go({ ...WHOLE_BASE, base: fieldById("base").value });
  byId("inverted").onclick = () => go({ inverted: place().inverted ? null : 1 });
  byId("use-as-base").onclick = () => {
    const { recording, from_ns: from = null, until_ns: until } = place();
    const base = { base: recording, base_from_ns: from, base_until_ns: until };
    go({ ...base, from_ns: null, until_ns: null });
  };
}
