// The recording that is on show: loads what the address asks of it, and hands that to the panels.
import { FlameGraph } from "../../export/flamegraph.js";
import { go, pick, place } from "./address.js";
import { getHeap, getView, isLive, Refusal } from "./api.js";
import { HEAP, listenToControls, showControls } from "./controls.js";
import { DetailPanel, queryOf } from "./detail.js";
import { byId, showText } from "./dom.js";
import { FunctionTable } from "./functions.js";
import { showHeader } from "./header.js";
import { showHeap } from "./heap.js";
import { labelOf } from "./sidebar.js";
import { Timeline } from "./timeline.js";

/** @import {Format, Query, Recording, State, View} from "./api.js" */

// A large recording that is still growing updates less often. The second bound keeps one slow
// moment of the machine from freezing a small one.
const REST_FOR_EACH_BUSY_MS = 3;
const BYTES_FOR_EACH_REST_MS = 4000;
const FADE_AFTER_MS = 300;
const MARK_RANGE_AFTER_MS = 60;
const NOT_A_TRACE = 422;

/** @returns {Query} the recording, its measure, and the part of it that is selected */
export function selection() {
  const query = pick(place(), [
    "recording", "measure", "time", "process", "thread", "task", "from_ns", "until_ns",
  ]);
  if (query.measure === HEAP) delete query.measure;
  return query;
}

/** @returns {Query} all that decides what the panels show */
function wantedQuery() {
  const rest = pick(place(), ["base", "base_from_ns", "base_until_ns", "inverted", "type"]);
  const { measure, zoom, search } = place();
  // Boxes too narrow to show are fetched only once a zoom or a search needs them.
  const pixels = zoom || search ? undefined : byId("recording").offsetWidth;
  return { ...selection(), ...rest, pixels, heap: measure === HEAP ? 1 : undefined };
}

/** @type {(error: unknown) => Refusal | null} */
const asRefusal = (error) => (error instanceof Refusal ? error : null);

/** @param {string} message */
function whyNotAttached(message) {
  const advice = message.endsWith("without counts") ? ". Set Count to “default” for that" : "";
  return `Could not attach: ${message}${advice}.`;
}

/**
 * Fades the panels if the wait gets long. With a delayed transition the browser would paint them
 * all anew, twice, however short the wait.
 */
function showWait() {
  const panel = byId("recording");
  const timer = setTimeout(() => panel.classList.add("stale"), FADE_AFTER_MS);
  panel.ariaBusy = "true";
  return () => {
    clearTimeout(timer);
    panel.classList.remove("stale");
    panel.ariaBusy = null;
  };
}

export class RecordingView {
  /** @type {{recording: Recording, state: State} | null} */
  #shown = null;
  /** @type {View | null} */
  #view = null;
  #showsHeap = false;
  /** @type {string | null} */
  #failure = null;
  #loaded = { query: "", revision: "" };
  #loading = false;
  #restUntilMs = 0;

  #table = new FunctionTable();
  #timeline = new Timeline();
  #detail = new DetailPanel((key) => this.#table.highlight(key));
  #flame = this.#createFlameGraph();
  #onDownload;

  /** @param {(recording: Recording, format: Format) => void} onDownload */
  constructor(onDownload) {
    this.#onDownload = onDownload;
    listenToControls();
  }

  /**
   * @param {Recording | null} recording
   * @param {State} state
   */
  show(recording, state) {
    if (recording?.id !== this.#shown?.recording.id) this.#reset();
    this.#shown = recording && { recording, state };
    byId("recording").hidden = !recording;
    const wasLoading = this.#loading;
    this.#refresh(); // first, so that the server works meanwhile
    this.#showFrame();
    // A quick answer is drawn in one frame with its range. Painting twice would slow the server.
    if (this.#loading === wasLoading) this.#timeline.showRange();
    else setTimeout(() => this.#timeline.showRange(), MARK_RANGE_AFTER_MS);
    this.#table.followAddress();
    this.#flame.look(place());
    if (this.#view && !this.#loading) this.#detail.show(this.#view, selection());
  }

  /** The flame graph is a canvas, which does not follow a change of colours by itself. */
  repaint() {
    if (this.#view) this.#flame.setData(this.#view.flame);
  }

  #createFlameGraph() {
    return new FlameGraph(byId("flame"), {
      offersTimes: false,
      onLook: () => go(this.#flame.outlook, { replace: true }),
      onSelect: ({ name, module, line }) => {
        const row = this.#view?.functions.find(
          (one) => one.name === name && one.module === module && one.line === (line ?? 0),
        );
        if (row) go({ ...queryOf(row), ...this.#flame.outlook });
      },
    });
  }

  #reset() {
    this.#view = this.#failure = null;
    this.#showsHeap = false;
    this.#loaded = { query: "", revision: "" };
    this.#timeline.reset();
    this.#flame.destroy();
    this.#flame = this.#createFlameGraph();
    this.#detail.reset();
    document.title = "Blockpipe";
  }

  /** @param {Recording} recording */
  #placeholder(recording) {
    if (recording.state === "failed") return whyNotAttached(recording.message ?? "");
    if (this.#failure && !isLive(recording)) return this.#failure;
    if (this.#view || this.#showsHeap) return null;
    return isLive(recording) ? "Waiting for the first data…" : "Reading the trace…";
  }

  #showFrame() {
    if (!this.#shown) return;
    const { recording, state } = this.#shown;
    const placeholder = this.#placeholder(recording);
    showHeader(recording, labelOf(recording, state), this.#view, this.#onDownload);
    showControls(this.#view, state);
    showText(byId("waiting"), placeholder);
    byId("panels").hidden = placeholder !== null || this.#showsHeap;
    byId("heap").hidden = placeholder !== null || !this.#showsHeap;
    byId("download-scope").hidden = Object.keys(selection()).length === 1;
  }

  async #refresh() {
    const recording = this.#shown?.recording;
    if (!recording?.bytes || this.#loading) return;
    const wanted = { query: JSON.stringify(wantedQuery()), revision: recording.revision };
    const isNewQuery = wanted.query !== this.#loaded.query;
    const isResting = isLive(recording) && performance.now() < this.#restUntilMs;
    if (!isNewQuery && (wanted.revision === this.#loaded.revision || isResting)) return;
    const startMs = performance.now();
    this.#loading = true;
    const endWait = isNewQuery ? showWait() : null;
    try {
      await this.#load(wanted);
    } finally {
      this.#loading = false;
      endWait?.();
    }
    const restMs = REST_FOR_EACH_BUSY_MS * (performance.now() - startMs);
    const longestRestMs = recording.bytes / BYTES_FOR_EACH_REST_MS;
    this.#restUntilMs = performance.now() + Math.min(restMs, longestRestMs);
    if (wanted.query !== JSON.stringify(wantedQuery())) this.#refresh();
  }

  /** @param {{query: string, revision: string}} wanted */
  async #load(wanted) {
    const query = wantedQuery();
    const view = await getView({ ...query, ...this.#detail.query }).catch(asRefusal);
    const mayBeDump = view instanceof Refusal && view.status === NOT_A_TRACE;
    const heap = query.heap || mayBeDump ? await getHeap(query).catch(asRefusal) : undefined;
    if (!view || heap === null || wanted.query !== JSON.stringify(wantedQuery())) return;
    this.#loaded = wanted;
    this.#showsHeap = heap !== undefined && !(heap instanceof Refusal);
    const refusal = [view, heap].find((answer) => answer instanceof Refusal);
    this.#failure = refusal && !this.#showsHeap ? refusal.message : null;
    if (!(view instanceof Refusal)) this.#view = view;
    this.#showFrame();
    if (heap && !(heap instanceof Refusal)) showHeap(heap);
    else if (!(view instanceof Refusal)) this.#showView(view);
  }

  /** @param {View} view */
  #showView(view) {
    const isOnlyHeap = view.has_heap && view.measures.length + view.function_count === 0;
    if (isOnlyHeap && !place().measure) return go({ measure: HEAP }, { replace: true });
    byId("flame-panel").hidden = view.samples === null;
    this.#timeline.show(view.timeline);
    this.#table.show(view);
    this.#detail.show(view, selection());
    this.#flame.setData(view.flame); // last, since it makes the browser lay the page out
  }
}
