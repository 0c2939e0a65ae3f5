// Serves a folder on loopback, since browsers load no modules from files.
// Usage: node server.js FOLDER [PORT]. Prints its address.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import path from "node:path";
import process from "node:process";

/** @type {Record<string, string>} */
const CONTENT_TYPES = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".lua": "text/plain; charset=utf-8",
  ".wasm": "application/wasm",
};

const [folder, port = "0"] = process.argv.slice(2);

const server = createServer(async (request, response) => {
  try {
    // Parsing removes every `..`, and the path stays percent-encoded, so none can come back.
    const { pathname } = new URL(request.url ?? "", "http://localhost");
    const file = path.join(folder, pathname, pathname.endsWith("/") ? "index.html" : "");
    const content = await readFile(file);
    response.setHeader("Content-Type", CONTENT_TYPES[path.extname(file)] ?? "text/plain");
    response.end(content);
  } catch {
    response.writeHead(404).end("not found\n");
  }
});

server.listen(Number(port), "127.0.0.1", () => {
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${address.port}`);
});
