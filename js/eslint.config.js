import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows Node's globals, and reports the rest
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "no-shadow": "error",
      "no-var": "error",
      "no-throw-literal": "error",
      "prefer-const": "error",
      eqeqeq: "error",
    },
  },
];
