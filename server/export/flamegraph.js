// A flame graph on a canvas. Only what is in view and at least a pixel wide is drawn, so neither
// the depth nor the size of a profile slows it down. Its style is in flamegraph.css.

/** @typedef {{name: string, module: string, line: number | null}} Frame */

/**
 * The nodes of a call tree in depth-first order, as columns. Node 0 is the root.
 * @typedef {object} FlameTree
 * @property {Frame[]} frames
 * @property {number[]} frame An index into `frames`.
 * @property {number[]} depth
 * @property {number[]} ns The node's time, or its value in `unit`, its callees' included.
 * @property {string} [unit] "nanoseconds", as by default, "bytes" or "count".
 * @property {number[]} [waiting_ns] The part of it that was spent blocked or in native code.
 * @property {number[]} [idle_ns] The part of that in which its thread waited for work.
 * @property {number[]} [base_ns] Its time in the profile that this one is compared with.
 * @property {number} omitted_nodes At least so many were too narrow, not counting their callees.
 */

/**
 * How a graph is looked at, as texts that fit into an address. Each is empty at first.
 * @typedef {{zoom: string, search: string, flipped: string}} Outlook
 */

const ROW_HEIGHT = 20;
const MOST_SHOWN_CHARACTERS = 400;
const KEYS = "Arrows move · Enter zooms · Esc resets · / searches · n next match";
/** @type {FlameTree} */
const EMPTY_TREE = {
  frames: [{ name: "all", module: "", line: null }],
  frame: [0], depth: [0], ns: [0], omitted_nodes: 0,
};

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function append(parent, tag, properties = {}) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  return parent.appendChild(element);
}

/** @param {number} value @param {string} [unit] As a tree names it. */
function quantity(value, unit) {
  if (unit === "count") return value.toLocaleString("en-US");
  /** @type {[number, string][]} */
  const scales = unit === "bytes"
    ? [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [0, "B"]]
    : [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [0, "ns"]];
  const [size, name] = scales.find(([least]) => value >= least) ?? scales[3];
  const amount = value / (size || 1);
  return `${amount >= 99.95 || !size ? Math.round(amount) : amount.toPrecision(3)} ${name}`;
}

/** @param {number} part @param {number} whole */
const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/** Makes control characters visible, among them those that reverse text. @param {string} text */
const visible = (text) =>
  text.slice(0, MOST_SHOWN_CHARACTERS).replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (mark) =>
    `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** A number from 0 to 1 that depends on the text alone. @param {string} text */
function scatter(text) {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) {
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  }
  return (Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
}

/** A few characters that tell a frame from its siblings. @param {Frame} frame */
const markOf = ({ name, module, line }) =>
  (scatter(`${module}!${name}:${line}`) * 2 ** 32).toString(36);

/** Where each node of a tree lies when its width is one of the tree's measures. */
class Layout {
  /** @param {FlameTree} tree @param {string} measure */
  constructor(tree, measure) {
    const { ns, waiting_ns: waiting, idle_ns: idle, base_ns: base, depth } = tree;
    this.tree = tree;
    this.width = ns;
    if (measure === "working" && idle) this.width = ns.map((all, node) => all - idle[node]);
    if (measure === "running" && waiting) this.width = ns.map((all, node) => all - waiting[node]);
    if (measure === "base" && base) this.width = base;
    this.parent = new Int32Array(ns.length);
    /** The first node after a node's descendants. */
    this.end = Int32Array.from(ns, (_, node) => node + 1);
    this.start = new Float64Array(ns.length);
    /** The sum of the widths of a node's children. */
    this.filled = new Float64Array(ns.length);
    const latest = [0];
    for (let node = 1; node < ns.length; node++) {
      const parent = (this.parent[node] = latest[depth[node] - 1]);
      latest[depth[node]] = node;
      this.start[node] = this.start[parent] + this.filled[parent];
      this.filled[parent] += this.width[node];
    }
    for (let node = ns.length - 1; node > 0; node--) {
      this.end[this.parent[node]] = Math.max(this.end[this.parent[node]], this.end[node]);
    }
  }

  /** @param {number} node */
  frame(node) {
    return this.tree.frames[this.tree.frame[node]];
  }

  /** @param {number} node */
  children(node) {
    const children = [];
    for (let child = node + 1; child < this.end[node]; child = this.end[child]) {
      if (this.width[child] > 0) children.push(child);
    }
    return children;
  }

  /** The marks of the frames that lead to a node, from the root's child on. @param {number} node */
  path(node) {
    const marks = [];
    for (; node > 0; node = this.parent[node]) marks.push(markOf(this.frame(node)));
    return marks.reverse().join(".");
  }

  /** The node at the end of a path, or of as much of it as is here. @param {string} path */
  follow(path) {
    let node = 0;
    for (const mark of path.split(".")) {
      const next = this.children(node).find((child) => markOf(this.frame(child)) === mark);
      if (next === undefined) break;
      node = next;
    }
    return node;
  }

  /** How much of the whole a node gained since the base, from -1 to 1. @param {number} node */
  gain(node) {
    const { ns, base_ns: base = ns } = this.tree;
    return ns[node] / (ns[0] || 1) - base[node] / (base[0] || 1);
  }

  /** Lines of text about a node: its name, its place, and its figures. @param {number} node */
  describe(node) {
    const { name, module, line } = this.frame(node);
    const { ns, waiting_ns: waiting, base_ns: base } = this.tree;
    const lines = [visible(name), visible(line ? `${module}:${line}` : module)];
    /** @param {string} label @param {number} part @param {number} whole */
    const add = (label, part, whole) =>
      lines.push(`${label} ${quantity(part, this.tree.unit)} (${percent(part, whole)})`);
    if (base) {
      add("base", base[node], base[0]);
      add("new", ns[node], ns[0]);
      const points = 100 * this.gain(node);
      lines.push(`${points < 0 ? "−" : "+"}${Math.abs(points).toFixed(1)} points`);
      return lines;
    }
    add("total", this.width[node], this.width[0]);
    add("self", this.width[node] - this.filled[node], this.width[0]);
    if (this.width === ns && waiting?.[node]) add("waiting or native", waiting[node], ns[0]);
    return lines;
  }
}

/**
 * A box's fill: by its change if there is a base, and otherwise by its module.
 * @param {Layout} layout @param {number} node @param {boolean} dark
 */
function fillOf(layout, node, dark) {
  const { name, module } = layout.frame(node);
  if (layout.tree.base_ns) {
    const gain = layout.gain(node);
    const strength = Math.min(1, Math.sqrt(Math.abs(gain) * 5));
    const lightness = dark ? 25 + 14 * strength : 90 - 20 * strength;
    return `hsl(${gain > 0 ? 4 : 215} ${(dark ? 65 : 90) * strength}% ${lightness}%)`;
  }
  if (node === 0 || name === "?" || /^\[.*\]$/.test(name)) return dark ? "#39414c" : "#dde1e7";
  const hue = 2 + 26 * scatter(module) + 22 * scatter(name);
  const shade = 9 * scatter(`${name}!`);
  // A dark yellow looks green, so the dark scheme stops short of it.
  return dark ? `hsl(${hue * 0.8} 62% ${29 + shade}%)` : `hsl(${hue} 92% ${69 + shade}%)`;
}

/**
 * @param {CanvasRenderingContext2D} context @param {number} x @param {number} y
 * @param {number} width
 */
function fillBox(context, x, y, width) {
  if (width <= 8) return context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
  context.beginPath();
  context.roundRect(x, y, width - 1, ROW_HEIGHT - 1, 3);
  context.fill();
}

/**
 * A name, cut to fit. Its parameters go first, then its namespaces, and only then its end.
 * @param {CanvasRenderingContext2D} context @param {string} name @param {number} room
 */
function fit(context, name, room) {
  /** @param {string} text */
  const excess = (text) => context.measureText(text).width / room;
  if (excess(name) <= 1) return name;
  const parts = name.replace(/(?<=\w)\(.*/, "").split(/(?<=[\w\]])\.(?![^[]*\])/);
  while (parts.length > 1 && excess(parts.join(".")) > 1) parts.shift();
  const text = parts.join(".");
  if (excess(text) <= 1) return text;
  const characters = [...text];
  const kept = Math.floor(characters.length / excess(`${text}…`));
  return kept < 2 ? "" : `${characters.slice(0, kept).join("")}…`;
}

/**
 * Which frames a search finds, in any case. The first of these that finds one counts: the text in
 * a name, in "module!name", and as a regular expression over names. Brackets and dots alone do not
 * make one, since they are common in names.
 * @param {Frame[]} frames @param {string} text
 */
function matchFrames(frames, text) {
  const plain = text.toLowerCase();
  /** @type {((frame: Frame) => boolean)[]} */
  const rules = [
    ({ name }) => name.toLowerCase().includes(plain),
    ({ name, module }) => `${module}!${name}`.toLowerCase().includes(plain),
  ];
  try {
    const pattern = new RegExp(text, "i");
    if (/[|^$*+?\\]/.test(text)) rules.push(({ name }) => pattern.test(name));
  } catch {
    // It is still sought as plain text.
  }
  const rule = rules.find((one) => frames.slice(1).some(one)) ?? rules[0];
  return frames.map((frame, index) => index > 0 && rule(frame));
}

export class FlameGraph {
  #layout = new Layout(EMPTY_TREE, "");
  #zoom = 0;
  /** What the user zoomed to, of which this tree may have only a part. */
  #zoomPath = "";
  #cursor = 0;
  #rootAtBottom = false;
  /** By frame; null while nothing is sought. @type {boolean[] | null} */
  #matches = null;
  /** @type {{node: number, x: number, y: number, width: number}[]} */
  #boxes = [];
  #rows = 1;
  #listening = new AbortController();
  #resizing = new ResizeObserver(() => requestAnimationFrame(() => this.#draw()));
  #onSelect;
  #onLook;
  #offersTimes;
  #parts;

  /**
   * @param {HTMLElement} container Give it a height or a max-height; the graph scrolls inside.
   * @param {object} options
   * @param {(frame: Frame) => void} [options.onSelect] hears of each zoom to a box
   * @param {() => void} [options.onLook] hears when the user may have changed the outlook
   * @param {boolean} [options.offersTimes] without it, the caller chooses which time the tree holds
   */
  constructor(container, { onSelect, onLook, offersTimes = true } = {}) {
    this.#offersTimes = offersTimes;
    this.#onSelect = onSelect;
    this.#onLook = onLook;
    this.#parts = FlameGraph.#build(container);
    this.#listen();
    this.setData(EMPTY_TREE);
  }

  /** Shows a tree, keeping the zoom, the cursor and the search. @param {FlameTree} tree */
  setData(tree) {
    const { measure, legend, empty, scroller } = this.#parts;
    const choices = tree.base_ns
      ? [["new", "Widths of the new"], ["base", "Widths of the base"]]
      : [["all", "All time"], ["running", "Running only"]];
    if (tree.idle_ns) choices.unshift(["working", "Without idle time"]);
    if (measure.options[0]?.value !== choices[0][0]) {
      const chosen = measure.selectedIndex > 0 ? measure.value : choices[0][0];
      measure.replaceChildren(
        ...choices.map(([value, text]) => new Option(text, value, false, value === chosen)));
    }
    measure.hidden = !tree.base_ns && !(tree.waiting_ns && this.#offersTimes);
    legend.hidden = !tree.base_ns;
    const cursor = this.#cursor === this.#zoom ? this.#zoomPath : this.#layout.path(this.#cursor);
    this.#layout = new Layout(tree, measure.value);
    this.#zoom = this.#layout.follow(this.#zoomPath);
    this.#cursor = this.#layout.follow(cursor);
    scroller.hidden = this.#layout.width[0] === 0;
    empty.hidden = !scroller.hidden;
    this.#measureRows();
    this.search(this.#parts.query.value);
  }

  /** @returns {Outlook} */
  get outlook() {
    const flipped = this.#rootAtBottom ? "1" : "";
    return { zoom: this.#zoomPath, search: this.#parts.query.value, flipped };
  }

  /** @param {Partial<Outlook>} outlook */
  look({ zoom = "", search = "", flipped = "" }) {
    const before = this.outlook;
    if (search !== before.search) this.search(search);
    if (zoom === before.zoom && flipped === before.flipped) return;
    this.#rootAtBottom = Boolean(flipped);
    this.#zoomTo(this.#layout.follow(zoom));
    this.#zoomPath = zoom;
  }

  /** Marks the functions that the text stands for. @param {string} text */
  search(text) {
    const { query, found } = this.#parts;
    if (query.value !== text) query.value = text;
    const { tree, width, end } = this.#layout;
    const matches = matchFrames(tree.frames, text);
    let covered = 0;
    for (let node = 0; node < width.length; ) {
      const matched = matches[tree.frame[node]];
      if (matched) covered += width[node];
      node = matched ? end[node] : node + 1;
    }
    this.#matches = text ? matches : null;
    const amount = quantity(covered, this.#layout.tree.unit);
    const summary = `Matched ${amount} (${percent(covered, width[0])})`;
    found.textContent = text && (covered > 0 ? summary : "No match");
    this.#draw();
  }

  resetZoom() {
    this.#zoomTo(0);
  }

  /** Gives it the keyboard. */
  focus() {
    this.#parts.scroller.focus();
  }

  destroy() {
    this.#listening.abort();
    this.#resizing.disconnect();
    this.#parts.root.remove();
  }

  /** @param {HTMLElement} container */
  static #build(container) {
    const root = append(container, "div", { className: "flame" });
    const toolbar = append(root, "div", { className: "flame-toolbar" });
    const query = append(toolbar, "input",
      { type: "search", placeholder: "Search functions", ariaLabel: "Search functions" });
    const found = append(toolbar, "span", { className: "flame-matches", role: "status" });
    const legend = append(toolbar, "span", { className: "flame-legend" });
    legend.append("smaller share", document.createElement("span"), "larger share");
    const measure = append(toolbar, "select", { ariaLabel: "What the widths show" });
    const flip = append(toolbar, "button", { type: "button", textContent: "Flip" });
    const reset = append(toolbar, "button", { type: "button", textContent: "Reset zoom" });
    const empty = append(root, "p", { className: "flame-empty", textContent: "No samples" });
    const scroller = append(root, "div", { className: "flame-scroller", tabIndex: 0,
      role: "application", ariaLabel: `Flame graph. ${KEYS}` });
    const sheet = append(scroller, "div");
    const canvas = append(sheet, "canvas");
    const footer = append(root, "div", { className: "flame-footer" });
    const details = append(footer, "span", { className: "flame-details", role: "status" });
    const [subject, figures] = [append(details, "span"), append(details, "span")];
    const keys = append(footer, "span", { className: "flame-keys" });
    const tip = append(root, "div", { className: "flame-tip", hidden: true });
    return { root, query, found, legend, measure, flip, reset, empty, scroller, sheet, canvas,
      subject, figures, keys, tip };
  }

  #listen() {
    const { root, query, measure, flip, reset, scroller, canvas, tip } = this.#parts;
    query.oninput = () => this.search(query.value);
    query.onkeydown = (event) => {
      if (event.key === "Enter") this.#goToMatch(event.shiftKey ? -1 : 1);
      if (event.key === "Enter" || (event.key === "Escape" && !query.value)) this.focus();
    };
    measure.onchange = () => this.setData(this.#layout.tree);
    flip.onclick = () => {
      this.#rootAtBottom = !this.#rootAtBottom;
      this.#moveCursor(this.#cursor);
      this.focus();
    };
    reset.onclick = () => {
      this.resetZoom();
      this.focus();
    };
    scroller.onscroll = scroller.onfocus = scroller.onblur = () => this.#draw();
    scroller.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (this.#press(event.key)) event.preventDefault();
    };
    canvas.onmousemove = (event) => this.#showTip(event);
    canvas.onmouseleave = () => (tip.hidden = true);
    canvas.onclick = (event) => this.#select(this.#nodeAt(event));
    for (const type of ["click", "keydown", "input"]) {
      root.addEventListener(type, () => this.#onLook?.());
    }
    this.#resizing.observe(root);
    this.#resizing.observe(scroller);
    matchMedia("(prefers-color-scheme: dark)")
      .addEventListener("change", () => this.#draw(), { signal: this.#listening.signal });
  }

  /** Gives false for a key that means nothing here. @param {string} key */
  #press(key) {
    const { parent } = this.#layout;
    const [inward, outward] = this.#rootAtBottom ? ["Up", "Down"] : ["Down", "Up"];
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      [`Arrow${inward}`]: () => this.#moveCursor(this.#widestChild()),
      [`Arrow${outward}`]: () => this.#moveCursor(parent[this.#cursor]),
      ArrowLeft: () => this.#moveCursor(this.#neighbour(-1)),
      ArrowRight: () => this.#moveCursor(this.#neighbour(1)),
      Enter: () => this.#select(this.#cursor),
      Backspace: () => this.#zoomTo(parent[this.#zoom]),
      Escape: () => (this.#zoom > 0 ? this.resetZoom() : this.search("")),
      "/": () => this.#parts.query.select(),
      n: () => this.#goToMatch(1),
      N: () => this.#goToMatch(-1),
    };
    actions[key]?.();
    return key in actions;
  }

  #widestChild() {
    const { width } = this.#layout;
    const [first = this.#cursor, ...others] = this.#layout.children(this.#cursor);
    return others.reduce((widest, child) => (width[child] > width[widest] ? child : widest), first);
  }

  /** The next box in the cursor's row. @param {number} step */
  #neighbour(step) {
    const { tree, end, width } = this.#layout;
    const zoom = this.#zoom;
    for (let node = this.#cursor + step; node > zoom && node < end[zoom]; node += step) {
      if (tree.depth[node] === tree.depth[this.#cursor] && width[node] > 0) return node;
    }
    return this.#cursor;
  }

  /** @param {number} step */
  #goToMatch(step) {
    const { tree, width } = this.#layout;
    for (let steps = 1; this.#matches && steps <= width.length; steps++) {
      const node = (this.#cursor + step * steps + width.length) % width.length;
      if (this.#matches[tree.frame[node]] && width[node] > 0) return this.#moveCursor(node);
    }
  }

  /** @param {number | undefined} node */
  #select(node) {
    if (node === undefined) return;
    this.#zoomTo(node);
    if (node > 0) this.#onSelect?.(this.#layout.frame(node));
  }

  /** @param {number} node */
  #zoomTo(node) {
    this.#zoom = node;
    this.#parts.tip.hidden = true;
    this.#moveCursor(node);
  }

  /** Zooms and scrolls as far as it takes to show the node. @param {number} node */
  #moveCursor(node) {
    const { parent, end, width } = this.#layout;
    const { scroller } = this.#parts;
    while (node < this.#zoom || node >= end[this.#zoom]) this.#zoom = parent[this.#zoom];
    if ((width[node] / width[this.#zoom]) * scroller.clientWidth < 2) {
      this.#zoom = node;
      while (width[parent[this.#zoom]] < 50 * width[node] && this.#zoom > 0) {
        this.#zoom = parent[this.#zoom];
      }
    }
    this.#zoomPath = this.#layout.path(this.#zoom);
    this.#cursor = node;
    this.#measureRows();
    const top = this.#topOf(node);
    const least = top + ROW_HEIGHT * 2 - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), top - ROW_HEIGHT);
    this.#draw();
  }

  /** Makes room for the deepest box that can be seen, without moving the root. */
  #measureRows() {
    const { tree, width, end } = this.#layout;
    const { scroller, sheet } = this.#parts;
    const narrowest = width[this.#zoom] / (2 * window.innerWidth);
    let rows = 1;
    for (let node = this.#zoom; node < end[this.#zoom]; node++) {
      if (width[node] > narrowest) rows = Math.max(rows, tree.depth[node] + 1);
    }
    const fromBottom = this.#rows * ROW_HEIGHT - scroller.scrollTop;
    this.#rows = rows;
    sheet.style.height = `${rows * ROW_HEIGHT}px`;
    if (this.#rootAtBottom) scroller.scrollTop = rows * ROW_HEIGHT - fromBottom;
  }

  /** @param {number} node */
  #topOf(node) {
    const depth = this.#layout.tree.depth[node];
    return (this.#rootAtBottom ? this.#rows - 1 - depth : depth) * ROW_HEIGHT;
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    return this.#boxes.find(({ x, y, width }) =>
      offsetX >= x && offsetX < x + width && offsetY >= y && offsetY < y + ROW_HEIGHT)?.node;
  }

  /** @param {MouseEvent} event */
  #showTip(event) {
    const { tip, canvas } = this.#parts;
    const node = this.#nodeAt(event);
    tip.hidden = node === undefined;
    canvas.style.cursor = tip.hidden ? "" : "pointer";
    if (node === undefined) return;
    tip.replaceChildren();
    for (const textContent of this.#layout.describe(node)) append(tip, "div", { textContent });
    tip.style.left = "0";
    const below = event.clientY + 18;
    const fits = below + tip.offsetHeight < window.innerHeight;
    tip.style.left = `${Math.min(event.clientX + 12, window.innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 8}px`;
  }

  /** Finds the boxes in view. @param {number} viewWidth @param {number} viewHeight */
  #placeBoxes(viewWidth, viewHeight) {
    const { width, start, end } = this.#layout;
    const { scrollTop } = this.#parts.scroller;
    const zoom = this.#zoom;
    const scale = viewWidth / (width[zoom] || 1);
    this.#boxes = [];
    for (let node = 0; node < end[zoom]; ) {
      const leadsToZoom = node < zoom && end[node] > zoom;
      const shown = leadsToZoom || (node >= zoom && width[node] * scale >= 0.5);
      const y = this.#topOf(node) - scrollTop;
      if (shown && y > -ROW_HEIGHT && y < viewHeight) {
        const x = leadsToZoom ? 0 : (start[node] - start[zoom]) * scale;
        this.#boxes.push({ node, x, y, width: leadsToZoom ? viewWidth : width[node] * scale });
      }
      node = shown ? node + 1 : end[node];
    }
  }

  #draw() {
    const { root, canvas, scroller, reset, subject, figures, keys } = this.#parts;
    const context = canvas.getContext("2d");
    if (!context) return;
    const omitted = this.#layout.tree.omitted_nodes;
    const facts = scroller.hidden ? [] : this.#layout.describe(this.#cursor);
    const texts = [facts.slice(0, 2).filter(Boolean), ["", ...facts.slice(2)]];
    [subject, figures].forEach((part, index) => {
      const text = texts[index].join(" · ");
      if (part.textContent !== text) part.textContent = text;
    });
    const cut = omitted > 0 ? `${omitted} or more narrow boxes and their callees left out · ` : "";
    keys.textContent = cut + KEYS;
    reset.disabled = this.#zoom === 0;

    const height = Math.min(scroller.clientHeight, this.#rows * ROW_HEIGHT, window.innerHeight * 4);
    canvas.style.height = `${height}px`;
    canvas.width = scroller.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    this.#placeBoxes(scroller.clientWidth, height);
    this.#paintBoxes(context, getComputedStyle(root).color);
  }

  /** @param {CanvasRenderingContext2D} context @param {string} ink */
  #paintBoxes(context, ink) {
    const layout = this.#layout;
    const dark = Number(ink.match(/[\d.]+/g)?.[1]) > 128;
    const focused = document.activeElement === this.#parts.scroller;
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    context.strokeStyle = ink;
    context.lineWidth = 1.5;
    /** Without a base, a frame has one colour. @type {string[]} */
    const fills = [];
    for (const { node, x, y, width } of this.#boxes) {
      const matched = this.#matches?.[layout.tree.frame[node]];
      const faded = !matched && (this.#matches || node < this.#zoom);
      context.globalAlpha = faded ? 0.4 : 1;
      const kind = layout.tree.base_ns ? node : layout.tree.frame[node];
      context.fillStyle = matched
        ? (dark ? "#7a4fd0" : "#c9a6ff")
        : (fills[kind] ??= fillOf(layout, node, dark));
      fillBox(context, x, y, width);
      context.globalAlpha = faded ? 0.7 : 1;
      if (width > 28) {
        context.fillStyle = ink;
        const name = fit(context, visible(layout.frame(node).name), width - 11);
        context.fillText(name, x + 5, y + ROW_HEIGHT / 2, width - 9);
      }
      if (focused && node === this.#cursor && node > 0) {
        context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 2.5, 1), ROW_HEIGHT - 2.5);
      }
    }
  }
}
