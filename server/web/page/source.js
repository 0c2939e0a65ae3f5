// A file's lines, with the count, the branches and the measure of each.
import { byId, element, reconcile, setShare, setText, showText } from "./dom.js";
import { count, percent, quantity } from "./units.js";

/** @import {Detail, SourceLine, Unit} from "./api.js" */

const LINES_ABOVE = 2;
const LINES_ABOVE_HOTTEST = 5;

/** @param {SourceLine} line */
function describeBranches({ branches }) {
  /** @param {number} line */
  const target = (line) => (line < 0 ? "out of the function" : `to line ${line}`);
  const arms = branches.map(([line, taken]) => `${taken ? count(taken) : "never"} ${target(line)}`);
  return arms.join("\n");
}

/**
 * @param {HTMLTableRowElement} row
 * @param {SourceLine} line
 * @param {{self: number, total: number, unit: Unit, onlyWhether: boolean}} scale `self` and `total`
 *   are what a full bar stands for
 */
function updateLine(row, line, scale) {
  const [runs, self, total, number, branches, text] = row.cells;
  const ran = scale.onlyWhether && line.count ? "ran" : count(line.count);
  setText(runs, line.count === null ? "" : ran);
  setText(self, line.self ? quantity(line.self, scale.unit) : "");
  setText(total, line.total ? quantity(line.total, scale.unit) : "");
  setShare(self, line.self / scale.self);
  setShare(total, line.total / scale.total);
  setText(number, String(line.line));
  const taken = line.branches.filter(([, times]) => times > 0).length;
  setText(branches, line.branches.length > 0 ? `${taken}/${line.branches.length}` : "");
  branches.title = describeBranches(line);
  setText(text, line.text);
  row.classList.toggle("never", line.count === 0);
  row.classList.toggle("one-way", taken > 0 && taken < line.branches.length);
}

/** @param {Detail} detail */
export function describeCoverage({ coverage }) {
  const { lines, covered_lines: ran, branches, covered_branches: taken } = coverage;
  if (lines === 0) return "";
  const ofLines = `${count(ran)} of ${count(lines)} lines ran (${percent(ran / lines)})`;
  return branches > 0 ? `${ofLines}, ${count(taken)} of ${count(branches)} branches` : ofLines;
}

/**
 * Each row is laid out by itself, and only when it is in sight, so the widths are worked out here.
 * @param {SourceLine[]} lines
 * @param {Unit} unit
 */
function sizeColumns(lines, unit) {
  /** @param {(line: SourceLine) => number} figure */
  const most = (figure) => Math.max(0, ...lines.map(figure));
  const widths = {
    count: count(most((line) => line.count ?? 0)).length,
    figure: quantity(most((line) => line.total), unit).length,
    number: String(most((line) => line.line)).length,
    text: most(({ text }) => text.replace(/\t/g, "    ").replace(/[^ -~]/gu, "  ").length),
  };
  for (const [name, characters] of Object.entries(widths)) {
    byId("source").style.setProperty(`--${name}-width`, `${characters}ch`);
  }
}

/**
 * Scrolls to the function's start, or to its hottest line if that is out of sight from there.
 * @param {Detail} detail
 */
function reveal(detail) {
  const { rows } = /** @type {HTMLTableSectionElement} */ (byId("source-rows"));
  const scroller = byId("source-scroll");
  /** @type {(line: number, above: number) => number} */
  const topOf = (line, above) => {
    const index = detail.lines.findIndex((one) => one.line >= line);
    return rows[Math.max(0, index - above)].offsetTop - rows[0].offsetTop;
  };
  const start = topOf(detail.line, LINES_ABOVE);
  const isInSight = topOf(detail.hottest_line + LINES_ABOVE, 0) - start < scroller.clientHeight;
  scroller.scrollTo(0, isInSight ? start : topOf(detail.hottest_line, LINES_ABOVE_HOTTEST));
}

/**
 * @param {Detail} detail
 * @param {Unit} unit
 * @param {boolean} isNew whether to scroll to the function
 */
export function showSource(detail, unit, isNew) {
  byId("source").hidden = detail.lines.length === 0;
  const scale = {
    self: Math.max(...detail.lines.map((line) => line.self)),
    total: Math.max(...detail.lines.map((line) => line.total)),
    unit,
    onlyWhether: detail.only_whether,
  };
  sizeColumns(detail.lines, unit);
  reconcile(byId("source-rows"), detail.lines, {
    key: (line) => String(line.line),
    create: () => element("tr", {}, ...Array.from({ length: 6 }, () => element("td"))),
    update(row, line) {
      updateLine(row, line, scale);
      row.ariaCurrent = String(line.line === detail.line);
    },
  });
  if (isNew && detail.lines.length > 0) reveal(detail);
}

/** @param {string | null} note */
export function clearSource(note) {
  for (const id of ["detail-name", "coverage"]) setText(byId(id), "");
  for (const id of ["callers", "callees"]) byId(id).replaceChildren();
  showText(byId("detail-note"), note);
  byId("source").hidden = true;
}
