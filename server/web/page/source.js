// A file's lines, with the count and the time of each.
import { byId, element, reconcile, setShare, setText, showText } from "./dom.js";
import { count, duration } from "./units.js";

/** @import {FunctionRow, Source, SourceLine} from "./api.js" */

const LINES_ABOVE_FUNCTION = 2;

/**
 * @param {HTMLTableRowElement} row
 * @param {SourceLine} line
 * @param {{self_ns: number, total_ns: number}} most what a full bar stands for
 */
function updateLine(row, line, most) {
  const [runs, self, total, number, text] = row.cells;
  setText(runs, line.count === null ? "" : count(line.count));
  setText(self, line.self_ns ? duration(line.self_ns) : "");
  setText(total, line.total_ns ? duration(line.total_ns) : "");
  setShare(self, line.self_ns / most.self_ns);
  setShare(total, line.total_ns / most.total_ns);
  setText(number, String(line.line));
  setText(text, line.text);
  row.classList.toggle("never", line.count === 0);
}

/**
 * @param {FunctionRow} chosen
 * @param {Source} source
 * @param {boolean} reveal whether to scroll to the function
 */
export function showSource(chosen, source, reveal) {
  setText(byId("source-name"), chosen.module);
  byId("source-name").title = chosen.path;
  showText(byId("source-note"), source.note);
  byId("source").hidden = source.lines.length === 0;
  const most = {
    self_ns: Math.max(...source.lines.map((line) => line.self_ns)),
    total_ns: Math.max(...source.lines.map((line) => line.total_ns)),
  };
  reconcile(byId("source-rows"), source.lines, {
    key: (line) => String(line.line),
    create: () => element("tr", {}, ...Array.from({ length: 5 }, () => element("td"))),
    update(row, line) {
      updateLine(row, line, most);
      row.ariaCurrent = String(line.line === chosen.line);
    },
  });
  if (!reveal) return;
  const index = source.lines.findIndex((line) => line.line >= chosen.line);
  const rows = /** @type {HTMLTableSectionElement} */ (byId("source-rows")).rows;
  const top = rows[Math.max(0, index - LINES_ABOVE_FUNCTION)];
  byId("source-scroll").scrollTo(0, top ? top.offsetTop - rows[0].offsetTop : 0);
}

export function clearSource() {
  setText(byId("source-name"), "");
  showText(byId("source-note"), null);
  byId("source").hidden = true;
}
