// The table of functions: their figures, or how those changed since a base.
import { go, place } from "./address.js";
import { keyOf, nameCell, showName } from "./detail.js";
import { byId, element, fieldById, reconcile, setShare, setText, showText } from "./dom.js";
import { count, percent, quantity, signed } from "./units.js";

/** @import {Figures, FunctionRow, View} from "./api.js" */
/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} label
 * @property {string} title
 * @property {(row: FunctionRow) => number | null} figure
 * @property {boolean} [isCount]
 * @property {boolean} [isChange] such a column is sorted by size, whatever the sign
 */

// Rows are drawn as the table is scrolled towards them.
const ROWS_AT_A_TIME = 16;
const LEAST_ROW_HEIGHT = 20;
const FURTHEST_CHOSEN_ROW = 300;
const BY_NAME = "name";

/** @type {(key: keyof Figures) => Column["figure"]} */
const changeOf = (key) => (row) => {
  const [now, before] = [row[key], row.base?.[key] ?? null];
  return now === null || before === null ? null : now - before;
};

/** @type {Column[]} */
const FIGURES = [
  { key: "self", label: "Self", title: "In the function itself", figure: (row) => row.self },
  { key: "total", label: "Total", title: "In it and what it called", figure: (row) => row.total },
  { key: "calls", label: "Calls", title: "How often it was called", figure: (row) => row.calls,
    isCount: true },
  { key: "blocks", label: "Blocks", title: "How many of its basic blocks were entered",
    figure: (row) => row.blocks, isCount: true },
];

/** @type {Column[]} */
const CHANGES = [
  { key: "self", label: "Δ Self", title: "The change in the function itself, under all callers",
    figure: changeOf("self"), isChange: true },
  { key: "total", label: "Δ Total", title: "The change in it and what it called",
    figure: changeOf("total"), isChange: true },
  { key: "base", label: "Base", title: "Its total in the base",
    figure: (row) => row.base?.total ?? null },
  { key: "calls", label: "Δ Calls", title: "The change in how often it was called",
    figure: changeOf("calls"), isCount: true, isChange: true },
  { key: "blocks", label: "Δ Blocks", title: "The change in how many blocks were entered",
    figure: changeOf("blocks"), isCount: true, isChange: true },
];

/** @param {View} view */
const columnsOf = (view) => (view.base_whole === undefined ? FIGURES : CHANGES);

/**
 * The address has a column's key, after a "-" if its usual order is turned round.
 * @param {View} view
 */
function orderOf(view) {
  const { sort = view.samples === null ? "calls" : "self" } = place();
  const key = sort.replace(/^-/, "");
  return { key, isTurned: key !== sort, ascending: (key === BY_NAME) === (key === sort) };
}

/** @param {View} view */
function matchingRows(view) {
  const { key, ascending } = orderOf(view);
  const column = columnsOf(view).find((one) => one.key === key);
  const wanted = (place().filter ?? "").trim().toLowerCase();
  /** @param {FunctionRow} row */
  const size = (row) => {
    const figure = column?.figure(row) ?? null;
    return figure === null ? -1 : Math.abs(figure);
  };
  /** @type {(left: FunctionRow, right: FunctionRow) => number} */
  const compare = (left, right) =>
    column ? size(left) - size(right) : left.name.localeCompare(right.name);
  return view.functions
    .filter((row) => `${row.name}\n${row.full_name}\n${row.module}`.toLowerCase().includes(wanted))
    .sort((left, right) => (ascending ? compare(left, right) : compare(right, left)));
}

/** @param {View} view */
function showColumns(view) {
  const order = orderOf(view);
  const name = { key: BY_NAME, label: "Function", title: "Sort by name" };
  reconcile(byId("columns"), [name, ...columnsOf(view)], {
    key: (column) => column.label,
    create: () => element("th", { scope: "col" }, element("button")),
    update(heading, { key, label, title }) {
      const button = /** @type {HTMLElement} */ (heading.firstElementChild);
      const isSorted = key === order.key;
      setText(button, label);
      button.title = title;
      const sort = isSorted && !order.isTurned ? `-${key}` : key;
      button.onclick = () => go({ sort }, { replace: true });
      heading.ariaSort = !isSorted ? null : order.ascending ? "ascending" : "descending";
    },
  });
}

/**
 * @param {HTMLElement} cell
 * @param {FunctionRow} row
 * @param {Column} column
 * @param {{view: View, most: number}} scale `most` is what a full bar stands for
 */
function updateCell(cell, row, column, { view, most }) {
  const figure = column.figure(row);
  /** @param {number | null} value */
  const text = (value) => (column.isCount ? count(value) : quantity(value, view.unit));
  const about = column.isCount && row.approximate ? "≈ " : "";
  setText(cell, about + (column.isChange && figure !== null ? signed(figure, text) : text(figure)));
  cell.classList.toggle("less", (figure ?? 0) < 0);
  if (column.isCount) return;
  setShare(cell, Math.abs(figure ?? 0) / most);
  const whole = view.base_whole ?? view.whole;
  cell.title = figure === null ? "Not measured" : `${percent(figure / whole)} of the whole`;
}

/** @param {KeyboardEvent} event */
function step(event) {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  event.preventDefault();
  const row = /** @type {Element} */ (event.target).closest("tr");
  const next = event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling;
  next?.querySelector("button")?.focus();
  next?.querySelector("button")?.click();
}

/** @param {View} view */
function whyEmpty(view) {
  if (view.function_count > 0) return "No function matches.";
  if (view.samples === null && view.calls === null) return "The trace has no samples or counts.";
  return "Nothing ran in this selection.";
}

export class FunctionTable {
  /** @type {View | null} */
  #view = null;
  #chosenKey = "";
  #drawnAddress = "";
  #rowLimit = ROWS_AT_A_TIME;
  #height = window.innerHeight;

  constructor() {
    new ResizeObserver(([{ contentRect }]) => {
      const hasGrown = contentRect.height > this.#height;
      this.#height = contentRect.height;
      if (hasGrown) this.#draw(true);
    }).observe(byId("function-scroll"));
    byId("function-scroll").onscroll = () => this.#followScrolling();
    byId("filter").oninput = () => go({ filter: fieldById("filter").value }, { replace: true });
    byId("function-rows").onkeydown = step;
  }

  /** @param {View} view */
  show(view) {
    this.#view = view;
    this.#draw(true);
  }

  /** Draws again if the order or the filter is another. */
  followAddress() {
    const { sort = "", filter = "" } = place();
    if (fieldById("filter").value !== filter) fieldById("filter").value = filter;
    if (this.#drawnAddress !== `${sort} ${filter}`) this.#draw(false);
    this.#drawnAddress = `${sort} ${filter}`;
  }

  /** @param {string} key */
  highlight(key) {
    if (key === this.#chosenKey) return;
    this.#chosenKey = key;
    this.#draw(true);
    const line = byId("function-rows").querySelector("[aria-current=true]");
    if (place().name) line?.scrollIntoView({ block: "nearest" });
  }

  #followScrolling() {
    const { scrollTop, clientHeight, scrollHeight } = byId("function-scroll");
    if (scrollTop === 0) this.#rowLimit = ROWS_AT_A_TIME;
    const isNearEnd = scrollTop + 2 * clientHeight > scrollHeight;
    if (!isNearEnd || this.#rowLimit >= (this.#view?.functions.length ?? 0)) return;
    this.#rowLimit = byId("function-rows").childElementCount + ROWS_AT_A_TIME;
    this.#draw(true);
  }

  /** @param {boolean} steady whether the rows under the pointer keep their order */
  #draw(steady) {
    const view = this.#view;
    if (!view) return;
    showColumns(view);
    const columns = columnsOf(view);
    const matching = matchingRows(view);
    const chosen = matching.findIndex((row) => keyOf(row) === this.#chosenKey);
    const rows = matching.slice(0, this.#rowsToDraw(chosen));
    // One row takes the Tab key, and the arrow keys lead on from there.
    const tabStop = rows[chosen] ?? rows[0];
    const scales = columns.map(({ figure }) => ({
      view,
      most: Math.max(...rows.map((row) => Math.abs(figure(row) ?? 0))),
    }));
    reconcile(byId("function-rows"), rows, {
      steady,
      key: (row) => columns.length + keyOf(row),
      create: () => element("tr", {}, nameCell(), ...columns.map(() => element("td"))),
      update: (line, row) => {
        showName(line, row).tabIndex = row === tabStop ? 0 : -1;
        line.ariaCurrent = String(keyOf(row) === this.#chosenKey);
        columns.forEach((column, at) => updateCell(line.cells[at + 1], row, column, scales[at]));
      },
    });
    const part = matching.length < view.function_count ? `${count(matching.length)} of ` : "";
    setText(byId("function-count"), part + count(view.function_count));
    showText(byId("no-functions"), rows.length === 0 ? whyEmpty(view) : null);
  }

  /**
   * Enough to fill the panel, and to reach past the chosen row unless that is far down.
   * @param {number} chosen
   */
  #rowsToDraw(chosen) {
    const inPanel = Math.ceil(this.#height / LEAST_ROW_HEIGHT);
    return Math.max(this.#rowLimit, inPanel, chosen < FURTHEST_CHOSEN_ROW ? chosen + 2 : 0);
  }
}
