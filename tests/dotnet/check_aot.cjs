// Compares an .aotprofile with the symbols that Mono's compiler made of it for one assembly.
// Usage: node check_aot.cjs PROFILE ASSEMBLY SYMBOLS. Prints JSON.
const { readFileSync } = require("node:fs");

function readMethods(bytes) {
  let at = 14;
  const number = () => bytes.readInt32LE((at += 4) - 4);
  const text = (size = number()) => bytes.toString("utf8", at, (at += size));
  const records = [];
  const record = () => records[number()];
  const readers = {
    1: () => ({ name: text(), version: text() }),
    2: () => ({ element: bytes[at++], image: record().name, given: record() ?? [], name: text() }),
    3: () => Array.from({ length: number() }, record),
    4: () => ({
      owner: record(),
      given: record() ?? [],
      parameterCount: number(),
      name: text(),
      signature: text(),
    }),
  };
  for (let kind; (kind = bytes[at++]) !== 0; ) records[number()] = readers[kind]();
  return records.filter((each) => each.owner);
}

// A symbol has an underscore for each run of punctuation, or nothing.
const letters = (name) => name.replace(/[^A-Za-z0-9]/g, "");
const GLUE = / ut_|wrapper|_init_method|mono_aot_|icall|llvm/;
const PRIMITIVES = /^System\.(Boolean|Char|S?Byte|U?Int(16|32|64|Ptr)|Single|Double|Object)$/;

// The compiler shares one body among reference types, and among integers and enums of one size.
function argumentPattern({ name, given }) {
  const shared = "[A-Za-z0-9]+?(REF|BOOL|BYTE|SHORT|INT|LONG|CHAR|INST|INTPTR)";
  const inner = given.map(argumentPattern).join("");
  const own = PRIMITIVES.test(name) ? "[a-z0-9]+" : letters(name) + inner;
  return `(${shared}|${own})`;
}

function methodPattern({ owner, given, name }, exact) {
  const list = (types) => (exact && types.length > 0 ? types.map(argumentPattern).join("") : ".*");
  const type = letters(owner.name) + (owner.name.includes("`") ? list(owner.given) : "");
  return new RegExp(`^${type}${letters(name)}${given.length > 0 ? list(given) : ""}`);
}

// An instantiation over a struct of a higher assembly is compiled with that one.
const imagesOf = (type) => [type.image, ...type.given.flatMap(imagesOf)];

const [profile, assembly, symbolFile] = process.argv.slice(2);
const methods = readMethods(readFileSync(profile));
const symbols = readFileSync(symbolFile, "utf8")
  .split("\n")
  .filter((line) => / t /i.test(line) && !GLUE.test(line))
  .map((line) => letters(line.split(" ").at(-1)).slice(letters(assembly).length));
const isInSight = (image) => [assembly, "System.Private.CoreLib"].includes(image);
const listed = methods.filter(
  ({ owner, given }) =>
    owner.image === assembly && [owner, ...given].flatMap(imagesOf).every(isInSight),
);
const isInstantiation = ({ owner, given }) => owner.given.length + given.length > 0;
const nameOf = ({ owner, name }) => `${owner.name}.${name}`;
const isCompiled = (method) => symbols.some(RegExp.prototype.test, methodPattern(method, true));
const anyInstance = methods.map((method) => methodPattern(method, false));
console.log(
  JSON.stringify({
    listed: listed.length,
    instantiations: listed.filter(isInstantiation).length,
    missing: listed.filter((method) => !isCompiled(method)).map(nameOf),
    unlisted: symbols.filter((symbol) => !anyInstance.some((pattern) => pattern.test(symbol))),
  }),
);
