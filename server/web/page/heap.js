// A heap snapshot: its types, and the paths from a root that keep the chosen one alive.
import { go, place } from "./address.js";
import { byId, element, reconcile, setShare, setText, showText } from "./dom.js";
import { count, quantity } from "./units.js";

/** @import {Heap, HeapPath} from "./api.js" */

const MOST_TYPES = 500;

/** @param {number} value */
const bytes = (value) => quantity(value, "bytes");

/** @param {number} objects */
const objectsOf = (objects) => `${count(objects)} object${objects === 1 ? "" : "s"}`;

/** @param {Heap} heap */
function showTypes(heap) {
  const cells = () => Array.from({ length: 3 }, () => element("td"));
  reconcile(byId("heap-rows"), heap.types.slice(0, MOST_TYPES), {
    key: (type) => type.name,
    create: () => element("tr", {}, element("td", {}, element("button")), ...cells()),
    update(row, type) {
      const [name, objects, own, retained] = row.cells;
      setText(name.children[0], (name.title = type.name));
      setText(objects, count(type.objects));
      setText(own, bytes(type.bytes));
      setShare(own, type.bytes / heap.bytes);
      setText(retained, bytes(type.retained_bytes));
      setShare(retained, type.retained_bytes / heap.bytes);
      row.ariaCurrent = String(type.name === place().type);
      row.onclick = () => go({ type: type.name });
    },
  });
}

/** @param {HeapPath} path */
function drawPath({ objects, bytes: size, steps }) {
  const heading = element("h3", {}, `${objectsOf(objects)}, ${bytes(size)}`);
  const items = steps.map(({ type, field, skipped_before: skipped }) => {
    const [edge, name] = [element("code"), element("span")];
    setText(edge, [skipped && `… ${count(skipped)} more …`, field].filter(Boolean).join(" "));
    setText(name, type);
    return element("li", {}, edge, name);
  });
  return element("section", {}, heading, element("ol", {}, ...items));
}

/** @param {Heap} heap */
export function showHeap(heap) {
  setText(byId("heap-totals"), `${objectsOf(heap.objects)}, ${bytes(heap.bytes)}`);
  const { incomplete_reason: reason } = heap;
  showText(byId("heap-notice"), reason && `This snapshot is incomplete: ${reason}.`);
  showTypes(heap);
  setText(byId("paths-type"), place().type ?? "");
  byId("paths").replaceChildren(...(heap.why?.paths ?? []).map(drawPath));
  const hint = heap.why ? "No root leads to it." : "Choose a type to see what keeps it alive.";
  showText(byId("no-paths"), heap.why?.paths.length ? null : hint);
}
