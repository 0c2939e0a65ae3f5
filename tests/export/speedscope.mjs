// Usage: speedscope.mjs PACKAGE FILE. Loads FILE with speedscope's own importer, and prints each
// frame's self and total weight as JSON. The package holds only the bundled viewer, so this runs
// the bundle up to where it starts the importer, with a stand-in for the browser.
import { readFileSync, readdirSync } from "node:fs";

const [packagePath, file] = process.argv.slice(2);
const folder = `${packagePath}/dist/release`;
const bundle = readdirSync(folder).find((name) => /^speedscope-.*\.js$/.test(name));
const code = readFileSync(`${folder}/${bundle}`, "utf8");
const start = /var \w+=Promise\.resolve\(\)\.then\(\(\)=>(\(\w+\(\),\w+\))\);/.exec(code);

const anything = new Proxy(() => {}, {
  get: (_, key) => (key === Symbol.toPrimitive ? () => "" : anything),
  apply: () => anything,
});
const quiet = { log() {}, warn: (message) => { throw new Error(message); } };
let importer;
new Function("window", "document", "navigator", "matchMedia", "console", "found",
  `${code.slice(0, start.index)}found(${start[1]})})();`,
)(anything, anything, anything, anything, quiet, (found) => (importer = found));

const group = await importer.importProfileGroupFromText(file, readFileSync(file, "utf8"));
const frames = new Map();
for (const profile of group.profiles) {
  profile.forEachFrame((frame) => {
    const sum = frames.get(frame.name) ?? { name: frame.name, self: 0, total: 0 };
    sum.self += frame.getSelfWeight();
    sum.total += frame.getTotalWeight();
    frames.set(frame.name, sum);
  });
}
console.log(JSON.stringify([...frames.values()]));
