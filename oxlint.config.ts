import { defineConfig } from "oxlint";

/** The directories of src/, lowest layer first. Each may import only from earlier layers: see docs/architecture.md. */
const LAYERS = [
  ["core"],
  ["wasm"],
  ["data"],
  ["background", "metrics"],
  ["rolling"],
  ["linalg", "boosting", "neural", "neighbors", "microstructure"],
  ["features"],
  ["ensemble"],
  ["training"],
  ["pipelines"],
  ["portfolio"],
  ["io", "report", "workers"],
  ["cli"],
];

/** The only source that may import Node's modules. The rest must also run in browsers and edge functions. */
const NODE_SOURCES = [
  "src/wasm/{threads.node,kernel-worker}.ts",
  "src/training/{threads,queue}/**",
  "src/io/node/**",
  "src/workers/node-worker.ts",
  "src/cli/**",
];

/** The directories above the numerical layer that may use WebAssembly memory directly. */
const WASM_USERS = ["features", "portfolio", "io", "workers"];

function createImportRule(directory: string, allowsNode: boolean) {
  const layerIndex = LAYERS.findIndex((layer) => layer.includes(directory));
  const forbidden = LAYERS.slice(layerIndex)
    .flat()
    .filter((other) => other !== directory);
  const patterns = [
    { regex: `^(\\.\\./)+(${forbidden.join("|")})/`, message: "Import only from a lower layer." },
    { regex: "^(quantwasm(/|$)|(\\.\\./)+(index|types)\\.js$)", message: "An entry point exports higher layers too." },
  ];
  if (layerIndex > LAYERS.findIndex((layer) => layer.includes("linalg")) && !WASM_USERS.includes(directory)) {
    patterns.push({ regex: "^(#|(\\.\\./)+)wasm/", message: "Call kernels through the numerical layer." });
  }
  if (!allowsNode) patterns.push({ regex: "^node:", message: "This file must also run in a browser." });
  return { "no-restricted-imports": ["error", { patterns }] };
}

export default defineConfig({
  plugins: ["typescript", "unicorn", "oxc", "import"],
  categories: { correctness: "error" },
  ignorePatterns: ["assembly", "dist"],
  rules: {
    "import/no-cycle": "error",
    "unicorn/prefer-node-protocol": "error",
    eqeqeq: "error",
    "prefer-const": "error",
    "typescript/no-explicit-any": "error",
  },
  overrides: [
    {
      files: ["**/*.js"],
      rules: {
        "typescript/restrict-template-expressions": "off",
        "typescript/no-base-to-string": "off",
        "typescript/require-array-sort-compare": "off",
        "typescript/unbound-method": "off",
      },
    },
    {
      files: ["test/**"],
      rules: {
        "no-restricted-imports": [
          "error",
          { paths: [{ name: "uvu", message: "Import from test/support/uvu.js, since uvu hides some failures." }] },
        ],
      },
    },
    { files: ["test/support/uvu.js"], rules: { "no-restricted-imports": "off" } },
    ...LAYERS.flat().map((directory) => ({
      files: [`src/${directory}/**`],
      rules: createImportRule(directory, false),
    })),
    ...NODE_SOURCES.map((glob) => ({ files: [glob], rules: createImportRule(glob.split("/")[1], true) })),
  ],
});
