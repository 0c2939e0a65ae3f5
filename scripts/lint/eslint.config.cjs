// The packages are in .deps, which javascript.sh puts on NODE_PATH.
/** @type {(name: string) => any} */
const load = require;
const { recommended } = load("@eslint/js").configs;
const globals = load("globals");

module.exports = [
  recommended,
  {
    languageOptions: { ecmaVersion: 2023, globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", { code: 100, ignoreUrls: true }],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      // Names come from traces, and must stay text.
      "no-restricted-properties": [
        "error",
        { property: "innerHTML" },
        { property: "outerHTML" },
        { property: "insertAdjacentHTML" },
      ],
    },
  },
  {
    files: ["tests/**", "bench/**", "scripts/**"],
    languageOptions: { globals: globals.node },
  },
];
