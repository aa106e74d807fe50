const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["bin/", "dist/"] },
  js.configs.recommended,
  { files: ["internal/brainstem/web/static/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.cjs", "**/*.mjs"], languageOptions: { globals: globals.node } },
  {
    rules: { eqeqeq: "error", "prefer-const": "error", "no-eval": "error" },
  },
  {
    // Text becomes markup in markdown.js and nowhere else.
    ignores: ["**/markdown.js"],
    rules: { "no-restricted-properties": ["error", { property: "innerHTML" }, { property: "outerHTML" }, { property: "insertAdjacentHTML" }] },
  },
];
