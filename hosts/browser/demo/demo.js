// The demo page. Its query may hold `ports`, passed on to createLua(), and `frames`, after which
// the state is closed.

import { createLua } from "../package/index.js";

/** @import { Lua } from "../package/index.js" */

const SLICE_MILLISECONDS = 25;
const RECORDING_SECONDS = 3;
const COLLECTIONS = /** @type {const} */ ([
  "collectCpuSamples",
  "collectBlockCounts",
  "collectMetrics",
]);

/**
 * @template {HTMLElement} Type
 * @param {string} id
 * @param {new () => Type} type
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

const progress = element("progress", HTMLOutputElement);
const recording = element("recording", HTMLOutputElement);

/**
 * @param {Lua} lua
 * @param {typeof COLLECTIONS[number]} collection
 */
async function record(lua, collection) {
  recording.value = `Recording for ${RECORDING_SECONDS} seconds…`;
  try {
    const pieces = await lua[collection]({ durationSeconds: RECORDING_SECONDS });
    const size = pieces.reduce((sum, piece) => sum + piece.length, 0);
    recording.value = `Saved ${size.toLocaleString()} bytes. Open the file with blockpipe report.`;
  } catch (error) {
    recording.value = String(error);
  }
}

/** @param {Lua} lua */
function enableControls(lua) {
  for (const collection of COLLECTIONS) {
    const button = element(collection, HTMLButtonElement);
    button.onclick = () => record(lua, collection);
    button.disabled = false;
  }
  const measures = element("measures", HTMLInputElement);
  measures.onchange = () => (measures.checked ? lua.startMeasures() : lua.stopMeasures());
  measures.disabled = false;
}

/** Not a timer, which a browser holds back for a second while the user looks at another tab. */
function yieldToEventLoop() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => (port1.onmessage = resolve)).then(() => port1.close());
}

/** @param {string} ports */
function showCollector(ports) {
  const address = ports.match(/wss?:[^,;?]+/)?.[0];
  if (!address) return;
  element("collector", HTMLElement).textContent =
    `Record it here, or attach from the collector at ${address}.`;
}

/**
 * Renders in slices, so that the page and the profiler's commands get their turn.
 * @param {Lua} lua
 * @param {number} frame
 * @param {ImageData} image
 */
async function renderFrame(lua, frame, image) {
  const pixels = new DataView(image.data.buffer);
  for (let row = 0; row < image.height; ) {
    for (const started = performance.now(); row < image.height; row++) {
      if (performance.now() - started > SLICE_MILLISECONDS) break;
      const colours = /** @type {number[]} */ (lua.call("render_row", frame, row)[0]);
      colours.forEach((colour, column) => {
        pixels.setUint32((row * image.width + column) * 4, (colour << 8) | 0xff);
      });
    }
    await yieldToEventLoop();
  }
}

async function main() {
  const query = new URLSearchParams(location.search);
  const frames = Number(query.get("frames") ?? Infinity);
  const ports = query.get("ports") ?? "";
  showCollector(ports);
  const lua = await createLua({ ports });
  addEventListener("pagehide", ({ persisted }) => persisted || lua.close());
  lua.writeFile("raytracer.lua", await (await fetch("raytracer.lua")).text());
  const [width, height] = lua.run(
    "local raytracer = require 'raytracer'; render_row = raytracer.render_row\n" +
      "return raytracer.width, raytracer.height",
    "start.lua",
  );
  enableControls(lua);

  const image = new ImageData(Number(width), Number(height));
  const canvas = element("picture", HTMLCanvasElement);
  Object.assign(canvas, { width, height });
  for (let frame = 0; frame < frames; frame++) {
    const started = performance.now();
    await renderFrame(lua, frame, image);
    canvas.getContext("2d")?.putImageData(image, 0, 0);
    progress.value = `Frame ${frame + 1} took ${Math.round(performance.now() - started)} ms`;
  }
  lua.close();
  progress.value = "Finished";
}

main().catch((error) => {
  progress.value = String(error);
});
