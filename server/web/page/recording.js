// The recording that is on show: keeps its four panels up to date and in step with each other.
import { FlameGraph } from "../../export/flamegraph.js";
import { getSource, getView, isLive, Refusal } from "./api.js";
import { byId, element, fieldById, reconcile, setText, showText } from "./dom.js";
import { FunctionTable, keyOf } from "./functions.js";
import { showHeader } from "./header.js";
import { clearSource, showSource } from "./source.js";
import { Timeline } from "./timeline.js";

/** @import {Format, FunctionRow, Query, Recording, Source, View} from "./api.js" */

// Each update reads the whole trace, so a long recording updates less often. The second bound
// keeps one slow moment of the machine from freezing a short one.
const REST_FOR_EACH_BUSY_MS = 3;
const BYTES_FOR_EACH_REST_MS = 4000;
// The source would jump about if the slightest lead made another function the hottest.
const LEAD_TO_TAKE_OVER = 1.25;

/** @param {FunctionRow} row */
const placeOf = ({ path, hash, line }) => ({ path, hash, line });

export class RecordingView {
  /** @type {Recording | null} */
  #recording = null;
  /** @type {View | null} */
  #view = null;
  /** @type {string | null} */
  #failure = null;
  /** @type {FunctionRow | null} the function whose source is shown */
  #chosen = null;
  /** Until the user chooses a function or starts to read the source. */
  #followsHottest = true;
  #revealedKey = "";
  #loaded = { query: "", bytes: -1 };
  #loading = false;
  #restUntilMs = 0;
  #sourceRequests = 0;

  #table = new FunctionTable((row) => this.#choose(row));
  #timeline = new Timeline(() => this.#refresh());
  #flame = this.#createFlameGraph();
  #onDownload;

  /** @param {(format: Format) => void} onDownload */
  constructor(onDownload) {
    this.#onDownload = onDownload;
    byId("thread").onchange = () => this.#refresh();
    for (const type of ["wheel", "pointerdown", "keydown"]) {
      const stay = () => (this.#followsHottest = false);
      byId("source-scroll").addEventListener(type, stay, { passive: true });
    }
  }

  /** @returns {Query} the recording and the part of it that is selected */
  get query() {
    const thread = fieldById("thread").value || undefined;
    return { recording: this.#recording?.id, thread, ...this.#timeline.range };
  }

  /** @param {Recording | null} recording */
  show(recording) {
    if (recording?.id !== this.#recording?.id) this.#reset();
    this.#recording = recording;
    byId("recording").hidden = !recording;
    this.#showFrame();
    this.#refresh();
  }

  /** The flame graph is a canvas, which does not follow a change of colours by itself. */
  repaint() {
    if (this.#view) this.#flame.setData(this.#view.flame);
  }

  #createFlameGraph() {
    return new FlameGraph(byId("flame"), {
      onSelect: ({ name, module, line }) => {
        const row = this.#view?.functions.find(
          (one) => one.name === name && one.module === module && one.line === (line ?? 0),
        );
        if (row) this.#choose(row);
      },
    });
  }

  #reset() {
    this.#view = this.#failure = this.#chosen = null;
    this.#followsHottest = true;
    this.#revealedKey = "";
    this.#loaded = { query: "", bytes: -1 };
    this.#sourceRequests++;
    this.#timeline.reset();
    this.#flame.destroy();
    this.#flame = this.#createFlameGraph();
    this.#table.reset();
    byId("thread").replaceChildren();
    clearSource();
    document.title = "Blockpipe";
  }

  /** @param {Recording} recording */
  #placeholder(recording) {
    if (recording.state === "failed") return `Could not attach: ${recording.message}`;
    if (this.#failure && !isLive(recording)) return this.#failure;
    if (this.#view) return null;
    return isLive(recording) ? "Waiting for the first data…" : "Reading the trace…";
  }

  #showFrame() {
    if (!this.#recording) return;
    const placeholder = this.#placeholder(this.#recording);
    showHeader(this.#recording, this.#view, this.#onDownload);
    showText(byId("waiting"), placeholder);
    byId("panels").hidden = placeholder !== null;
    byId("download-scope").hidden = !this.#timeline.range && !this.query.thread;
  }

  async #refresh() {
    const recording = this.#recording;
    if (!recording?.bytes || this.#loading) return;
    const wanted = { query: JSON.stringify(this.query), bytes: recording.bytes };
    const isResting = isLive(recording) && performance.now() < this.#restUntilMs;
    if (wanted.query === this.#loaded.query && (wanted.bytes === this.#loaded.bytes || isResting)) {
      return;
    }
    const startMs = performance.now();
    this.#loading = true;
    try {
      await this.#load(wanted);
    } finally {
      this.#loading = false;
    }
    const restMs = REST_FOR_EACH_BUSY_MS * (performance.now() - startMs);
    this.#restUntilMs = performance.now() + Math.min(restMs, wanted.bytes / BYTES_FOR_EACH_REST_MS);
    if (wanted.query !== JSON.stringify(this.query)) this.#refresh();
  }

  /** @param {{query: string, bytes: number}} wanted */
  async #load(wanted) {
    const asked = this.#chosen;
    const result = await getView({ ...this.query, ...(asked && placeOf(asked)) }).catch((error) =>
      error instanceof Refusal ? error : null,
    );
    if (!result || wanted.query !== JSON.stringify(this.query)) return;
    this.#loaded = wanted;
    this.#failure = result instanceof Refusal ? result.message : null;
    if (result instanceof Refusal) return this.#showFrame();
    this.#showView(result);
    if (asked && asked === this.#chosen && result.source) this.#showSource(asked, result.source);
    else await this.#loadSource();
  }

  /** @param {View} view */
  #showView(view) {
    this.#view = view;
    this.#showFrame();
    byId("panels").classList.toggle("unsampled", view.samples === null);
    byId("source-panel").hidden = !view.functions.some((row) => row.has_source);
    if (!this.query.thread) this.#showThreads(view);
    this.#timeline.show(view.timeline);
    this.#flame.setData(view.flame);
    this.#table.show(view);
    if (this.#followsHottest) this.#followHottest(view);
  }

  /** @param {View} view */
  #showThreads(view) {
    byId("thread").hidden = view.threads.length < 2;
    reconcile(byId("thread"), [{ id: "", name: "All threads" }, ...view.threads], {
      key: (thread) => thread.id,
      create: () => element("option"),
      update(option, thread) {
        option.value = thread.id;
        setText(option, thread.name || `Thread ${thread.id}`);
      },
    });
  }

  /** @param {FunctionRow} row the user's choice */
  #choose(row) {
    this.#chosen = row;
    this.#followsHottest = false;
    this.#revealedKey = "";
    this.#table.highlight(row);
    this.#table.revealHighlighted();
    this.#loadSource();
  }

  /** @param {View} view */
  #followHottest(view) {
    /** @param {FunctionRow} row */
    const heat = (row) => row.self_ns ?? row.blocks ?? row.calls ?? 0;
    const rows = view.functions.filter((row) => row.has_source);
    const [hottest] = rows.sort((left, right) => heat(right) - heat(left));
    const shownKey = this.#chosen && keyOf(this.#chosen);
    const shown = rows.find((row) => keyOf(row) === shownKey);
    if (!hottest || (shown && heat(hottest) <= LEAD_TO_TAKE_OVER * heat(shown))) return;
    this.#chosen = hottest;
    this.#table.highlight(hottest);
  }

  async #loadSource() {
    const chosen = this.#chosen;
    if (!chosen || byId("source-panel").hidden) return;
    const request = ++this.#sourceRequests;
    const source = await getSource({ ...this.query, ...placeOf(chosen) }).catch((error) =>
      error instanceof Refusal ? { note: error.message, lines: [] } : null,
    );
    if (source && request === this.#sourceRequests) this.#showSource(chosen, source);
  }

  /**
   * @param {FunctionRow} chosen
   * @param {Source} source
   */
  #showSource(chosen, source) {
    this.#sourceRequests++;
    showSource(chosen, source, this.#revealedKey !== keyOf(chosen));
    this.#revealedKey = keyOf(chosen);
  }
}
