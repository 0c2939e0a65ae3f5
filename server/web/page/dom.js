// Builds the page from elements and text nodes only, so that no name can become markup.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const fieldById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Node[]} children
 */
export function svgElement(tag, attributes = {}, ...children) {
  const created = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, value);
  created.append(...children);
  return created;
}

// Control characters but the tab, and those that reverse the direction of text.
const INVISIBLE = /(?!\t)[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** @param {number} code */
const escapeOf = (code) => `\\u${code.toString(16).padStart(4, "0")}`;

/**
 * Leaves equal text alone, which keeps a selection in it and a screen reader quiet.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  const shown = text.replace(INVISIBLE, (character) => escapeOf(character.charCodeAt(0)));
  if (node.textContent !== shown) node.textContent = shown;
}

/**
 * Shows the element with the text, or hides it if there is none.
 * @param {HTMLElement} node
 * @param {string | null} text
 */
export function showText(node, text) {
  setText(node, text ?? "");
  node.hidden = !text;
}

/**
 * Draws a share as a bar behind the cell's text.
 * @param {HTMLElement} cell
 * @param {number} share
 */
export function setShare(cell, share) {
  cell.classList.add("share");
  cell.style.setProperty("--share", `${(100 * (share || 0)).toFixed(1)}%`);
}

/** @type {WeakMap<Element, string>} */
const keys = new WeakMap();

/**
 * Gives `parent` one child for each item. Children are kept from one update to the next, so that
 * neither the focus nor a click in progress is lost. A `steady` list does not change its order
 * while the pointer is over it: new children go last, and those that are gone turn inert, until
 * the pointer leaves.
 * @template Item
 * @template {HTMLElement} Child
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {{key: (item: Item) => string, create: () => Child,
 *          steady?: boolean, update: (child: Child, item: Item) => void}} how
 */
export function reconcile(parent, items, how) {
  const focused = document.activeElement;
  const spare = new Map([...parent.children].map((child) => [keys.get(child), child]));
  const children = items.map((item) => {
    const key = how.key(item);
    const child = /** @type {Child | undefined} */ (spare.get(key)) ?? how.create();
    spare.delete(key);
    keys.set(child, key);
    if (child.inert) child.inert = false;
    how.update(child, item);
    return child;
  });
  const waits = how.steady && parent.matches(":hover");
  parent.onpointerleave = waits ? () => reconcile(parent, items, { ...how, steady: false }) : null;
  if (waits) {
    for (const child of spare.values()) /** @type {HTMLElement} */ (child).inert = true;
    parent.append(...children.filter((child) => !child.parentNode));
    return;
  }
  const kept = new Set(/** @type {Element[]} */ (children));
  for (const child of [...parent.children]) {
    if (!kept.has(child)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
