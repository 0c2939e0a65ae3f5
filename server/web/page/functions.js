// The table of functions.
import { byId, element, fieldById, reconcile, setShare, setText, showText } from "./dom.js";
import { count, duration, percent } from "./units.js";

/** @import {FunctionRow, View} from "./api.js" */
/** @typedef {"name" | "self_ns" | "total_ns" | "calls" | "blocks"} Column */

const MOST_ROWS = 300;

/** @type {[Column, string, string][]} */
const COLUMNS = [
  ["name", "Function", "Sort by name"],
  ["self_ns", "Self", "Time in the function itself"],
  ["total_ns", "Total", "Time in the function and what it called"],
  ["calls", "Calls", "How often it was called"],
  ["blocks", "Blocks", "How many of its basic blocks were entered"],
];

/** @param {FunctionRow} row */
export const keyOf = (row) => JSON.stringify([row.path, row.hash, row.name, row.line]);

export class FunctionTable {
  /** @type {View | null} */
  #view = null;
  /** @type {Column} */
  #column = "self_ns";
  #ascending = false;
  #chosenKey = "";
  #onChoose;

  /** @param {(row: FunctionRow) => void} onChoose */
  constructor(onChoose) {
    this.#onChoose = onChoose;
    for (const [column, label, title] of COLUMNS) {
      const button = element("button", { title, onclick: () => this.#sortBy(column) }, label);
      byId("columns").append(element("th", { scope: "col" }, button));
    }
    byId("filter").oninput = () => this.#draw();
    byId("function-rows").onkeydown = (event) => this.#step(event);
  }

  reset() {
    this.#view = null;
    this.#column = "self_ns";
    this.#ascending = false;
    this.#chosenKey = fieldById("filter").value = "";
  }

  /** @param {View} view */
  show(view) {
    this.#view = view;
    if (view.samples === null && this.#column.endsWith("_ns")) this.#column = "calls";
    this.#draw();
  }

  /** @param {FunctionRow} row */
  highlight(row) {
    this.#chosenKey = keyOf(row);
    this.#draw();
  }

  revealHighlighted() {
    const line = byId("function-rows").querySelector("[aria-current=true]");
    line?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Column} column */
  #sortBy(column) {
    this.#ascending = column === this.#column ? !this.#ascending : column === "name";
    this.#column = column;
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #step(event) {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const row = /** @type {Element} */ (event.target).closest("tr");
    const next = event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling;
    next?.querySelector("button")?.focus();
    next?.querySelector("button")?.click();
  }

  /** @param {View} view */
  #matchingRows(view) {
    const column = this.#column;
    const wanted = fieldById("filter").value.trim().toLowerCase();
    /** @type {(left: FunctionRow, right: FunctionRow) => number} */
    const compare = (left, right) =>
      column === "name"
        ? left.name.localeCompare(right.name)
        : (left[column] ?? -1) - (right[column] ?? -1);
    return view.functions
      .filter((row) => `${row.name}\n${row.module}`.toLowerCase().includes(wanted))
      .sort((left, right) => (this.#ascending ? compare(left, right) : compare(right, left)));
  }

  #draw() {
    const view = this.#view;
    if (!view) return;
    const order = this.#ascending ? "ascending" : "descending";
    COLUMNS.forEach(([column], index) => {
      byId("columns").children[index].ariaSort = column === this.#column ? order : null;
    });
    const rows = this.#matchingRows(view).slice(0, MOST_ROWS);
    // One row takes the Tab key, and the arrow keys lead on from there.
    const tabStop = rows.find((row) => keyOf(row) === this.#chosenKey) ?? rows[0];
    const mostSelfNs = Math.max(...rows.map((row) => row.self_ns ?? 0));
    const scale = { wholeNs: view.sampled_ns, mostSelfNs };
    const nameCell = () => element("td", {}, element("button", {}, "", element("small")));
    reconcile(byId("function-rows"), rows, {
      key: keyOf,
      create: () => element("tr", {}, nameCell(), ...COLUMNS.slice(1).map(() => element("td"))),
      update: (line, row) => this.#updateRow(line, row, scale, row === tabStop),
    });
    const part = rows.length < view.function_count ? `${count(rows.length)} of ` : "";
    setText(byId("function-count"), part + count(view.function_count));
    const reason = view.function_count > 0 ? "No function matches." : "Nothing has run.";
    showText(byId("no-functions"), rows.length === 0 ? reason : null);
  }

  /**
   * @param {HTMLTableRowElement} line
   * @param {FunctionRow} row
   * @param {{wholeNs: number, mostSelfNs: number}} scale
   * @param {boolean} isTabStop
   */
  #updateRow(line, row, { wholeNs, mostSelfNs }, isTabStop) {
    const [name, self, total, calls, blocks] = line.cells;
    const button = /** @type {HTMLElement} */ (name.firstElementChild);
    const place = row.line ? `${row.module}:${row.line}` : row.module;
    setText(button.childNodes[0], row.name);
    setText(button.childNodes[1], place);
    button.title = `${row.name}\n${place}`;
    button.tabIndex = isTabStop ? 0 : -1;
    for (const [cell, ns] of /** @type {const} */ ([[self, row.self_ns], [total, row.total_ns]])) {
      setText(cell, duration(ns));
      setShare(cell, (ns ?? 0) / (cell === self ? mostSelfNs : wholeNs));
      cell.title = ns === null ? "Not measured" : percent(ns / wholeNs);
    }
    const about = row.approximate ? "≈ " : "";
    setText(calls, about + count(row.calls));
    setText(blocks, about + count(row.blocks));
    line.ariaCurrent = String(keyOf(row) === this.#chosenKey);
    line.onclick = () => this.#onChoose(row);
  }
}
