// Usage: node --import=./resolvers.mjs devtools.mjs PREFIX FILE.heapsnapshot
// Prints what DevTools' own loader computes for each class, as JSON.
import { readFileSync } from "node:fs";

const [prefix, path] = process.argv.slice(2);
const folder = `file://${prefix}/node_modules/chrome-devtools-mcp/out/Default/gen/src/third_party`;
const { DevTools } = await import(`${folder}/index.js`);
const { HeapSnapshotProxy, HeapSnapshotModel } = DevTools.HeapSnapshotModel;

const worker = new HeapSnapshotProxy.HeapSnapshotWorkerProxy(
  () => {},
  DevTools.Common.Console.Console.instance(),
  `${folder}/devtools-heap-snapshot-worker.js`,
);
const loaded = Promise.withResolvers();
const loader = worker.createLoader(1, loaded.resolve);
await loader.write(readFileSync(path, "utf8"));
await loader.close();
const snapshot = await loaded.promise;
const classes = await snapshot.aggregatesWithFilter(new HeapSnapshotModel.NodeFilter());
const rows = Object.values(classes).map(({ name, count, self, maxRet }) => [
  name,
  { objects: count, bytes: self, retained_bytes: maxRet },
]);
console.log(JSON.stringify(Object.fromEntries(rows)));
worker.dispose();
