// The panel about one function: the user's choice, or until then the hottest one.
import { go, pick, place } from "./address.js";
import { getDetail, Refusal } from "./api.js";
import { byId, element, reconcile, setShare, setText, showText } from "./dom.js";
import { clearSource, describeCoverage, showSource } from "./source.js";
import { percent, quantity } from "./units.js";

/** @import {Detail, FunctionName, FunctionRow, Neighbour, Query, View} from "./api.js" */

// The source would jump about if the slightest lead made another function the hottest.
const LEAD_TO_TAKE_OVER = 1.25;
const CALLERS = "callers";

/** @param {FunctionName} function_ */
export const queryOf = ({ full_name: name, path, hash, line }) =>
  ({ name, path, hash, line: `${line}` });

/** @param {Query} query */
const keyOfQuery = ({ name = "", path = "", hash = "", line = "" }) =>
  JSON.stringify([name, path, hash, line]);

/** @param {FunctionName} function_ */
export const keyOf = (function_) => keyOfQuery(queryOf(function_));

/** @param {FunctionName} function_ */
const placeOf = ({ module, line }) => (line ? `${module}:${line}` : module);

export const nameCell = () => element("td", {}, element("button", {}, "", element("small")));

/**
 * Fills in a row that begins with a nameCell(), and gives that cell's button.
 * @param {HTMLTableRowElement} row
 * @param {FunctionName} function_
 */
export function showName(row, function_) {
  const button = /** @type {HTMLElement} */ (row.cells[0].firstElementChild);
  setText(button.childNodes[0], function_.name);
  setText(button.childNodes[1], placeOf(function_));
  button.title = `${function_.full_name}\n${placeOf(function_)}`;
  row.onclick = () => go(queryOf(function_));
  return button;
}

/**
 * @param {string} id
 * @param {Neighbour[]} neighbours
 * @param {View} view
 */
function showNeighbours(id, neighbours, view) {
  reconcile(byId(id), neighbours, {
    steady: true,
    key: keyOf,
    create: () => element("tr", {}, nameCell(), element("td")),
    update(row, neighbour) {
      showName(row, neighbour);
      setText(row.cells[1], quantity(neighbour.value, view.unit));
      setShare(row.cells[1], neighbour.value / neighbours[0].value);
      row.cells[1].title = percent(neighbour.value / view.whole);
    },
  });
}

export class DetailPanel {
  /** @type {FunctionRow | null} */
  #hottest = null;
  #followsHottest = true;
  /** @type {{view: View, key: string, showsCallers: boolean, detail?: Detail} | null} */
  #shown = null;
  #revealedKey = "";
  #onShow;

  /** @param {(key: string) => void} onShow */
  constructor(onShow) {
    this.#onShow = onShow;
    for (const type of ["wheel", "pointerdown", "keydown"]) {
      const stay = () => (this.#followsHottest = false);
      byId("detail-panel").addEventListener(type, stay, { passive: true });
    }
    byId("source-tab").onclick = () => go({ tab: null });
    byId("callers-tab").onclick = () => go({ tab: CALLERS });
  }

  reset() {
    this.#hottest = this.#shown = null;
    this.#followsHottest = true;
    this.#revealedKey = "";
    clearSource(null);
  }

  /** @returns {Query} names the function to show, or is empty */
  get wanted() {
    const chosen = pick(place(), ["name", "path", "hash", "line"]);
    return chosen.name ? chosen : this.#hottest ? queryOf(this.#hottest) : {};
  }

  /** @returns {Query} asks for no more of it than the open tab shows */
  get query() {
    return { ...this.wanted, source_only: byId("neighbours").hidden ? 1 : undefined };
  }

  /**
   * @param {View} view
   * @param {Query} selection
   */
  async show(view, selection) {
    if (this.#followsHottest) this.#followHottest(view);
    const { wanted } = this;
    const key = keyOfQuery(wanted);
    const showsCallers = this.#showTabs(view);
    const same = this.#shown?.view === view && this.#shown.key === key ? this.#shown : null;
    if (!wanted.name || same?.showsCallers === showsCallers) return;
    const known = [view.detail, same?.detail].find(
      (one) => one && keyOf(one) === key && (one.callers || !showsCallers),
    );
    const shown = (this.#shown = { view, key, showsCallers, detail: known });
    this.#onShow(key);
    const detail = known ?? (await getDetail({ ...selection, ...wanted }).catch((error) => error));
    if (shown !== this.#shown) return;
    if (detail instanceof Refusal) clearSource(detail.message);
    else if (detail instanceof Error) this.#shown = null;
    else this.#showDetail((shown.detail = detail), shown);
  }

  /** Gives whether the callers' is open. @param {View} view */
  #showTabs(view) {
    const hasSource = view.functions.some((row) => row.has_source);
    const showsCallers = view.samples !== null && (place().tab === CALLERS || !hasSource);
    byId("detail-panel").hidden = !this.wanted.name || (!hasSource && !showsCallers);
    byId("source-tab").hidden = !hasSource;
    byId("callers-tab").hidden = view.samples === null;
    byId("source-tab").ariaPressed = String(!showsCallers);
    byId("callers-tab").ariaPressed = String(showsCallers);
    byId("source-scroll").hidden = showsCallers;
    byId("neighbours").hidden = !showsCallers;
    return showsCallers;
  }

  /** @param {View} view */
  #followHottest(view) {
    /** @param {FunctionRow} row */
    const heat = (row) => row.self ?? row.blocks ?? row.calls ?? 0;
    const withSource = view.functions.filter((row) => row.has_source);
    const rows = withSource.length > 0 ? withSource : view.functions;
    const [hottest] = rows.toSorted((left, right) => heat(right) - heat(left));
    const shownKey = this.#hottest && keyOf(this.#hottest);
    const shown = rows.find((row) => keyOf(row) === shownKey);
    if (hottest && (!shown || heat(hottest) > LEAD_TO_TAKE_OVER * heat(shown))) {
      this.#hottest = hottest;
    }
  }

  /**
   * Draws only the open tab, since either can have hundreds of rows.
   * @param {Detail} detail
   * @param {{view: View, key: string, showsCallers: boolean}} shown
   */
  #showDetail(detail, { view, key, showsCallers }) {
    setText(byId("detail-name"), `${detail.name} · ${detail.module}`);
    byId("detail-name").title = `${detail.full_name}\n${detail.path}`;
    setText(byId("coverage"), describeCoverage(detail));
    showText(byId("detail-note"), showsCallers ? null : detail.note);
    if (showsCallers) {
      showNeighbours("callers", detail.callers ?? [], view);
      showNeighbours("callees", detail.callees ?? [], view);
    } else {
      showSource(detail, view.unit, this.#revealedKey !== key);
    }
    this.#revealedKey = showsCallers ? "" : key;
  }
}
