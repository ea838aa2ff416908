import { execFileSync } from "node:child_process";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose, assertSameBits } from "../support/assert.js";

const SCRIPT = `
  import { Network } from "quantwasm";
  const X = Array.from({ length: 300 }, (_, i) => [i % 7, i % 11, i % 13]);
  const y = X.map(([a, b, c]) => a * b - c);
  const options = { hidden: [24, 9], epochs: 3 };
  const network = Network.train(X, y, options);
  const forecasts = [network, await Network.trainAsync(X, y, { ...options, threads: 2 })].map((one) => [...one.predict(X)]);
  console.log(JSON.stringify([...forecasts, X.map((row) => network.predictRow(row))]));
`;

const runWithNodeOptions = (NODE_OPTIONS) =>
  JSON.parse(
    execFileSync(process.execPath, ["--input-type=module", "--eval", SCRIPT], {
      cwd: import.meta.dirname,
      env: { ...process.env, NODE_OPTIONS },
    }),
  );

test("relaxed SIMD changes only the last bits, identically for any thread count and batch size", () => {
  const [strict] = runWithNodeOptions("");
  const [relaxed, threaded, byRow] = runWithNodeOptions("--conditions=quantwasm-relaxed");
  assertClose(relaxed, strict, { tolerance: 1e-4, absolute: 1e-3 });
  assert.not.equal(relaxed, strict);
  assertSameBits(threaded, relaxed);
  assertSameBits(byRow, relaxed);
});

test.run();
