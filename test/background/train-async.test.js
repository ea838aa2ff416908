import { spawnSync } from "node:child_process";
import { tableFromArrays, vectorFromArray } from "apache-arrow";
import { Booster, Network, ReturnsModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { market, getTrainedModel, QUICK_OPTIONS } from "../returns/support.js";
import { assertRejects } from "../support/assert.js";

const columns = {
  a: Float64Array.from({ length: 500 }, (_, i) => i % 17),
  b: Float64Array.from({ length: 500 }, (_, i) => i % 29),
};
const labels = Array.from(columns.a, (a, i) => a * columns.b[i]);
const assertSameJson = (a, b) => assert.is(JSON.stringify(a), JSON.stringify(b));

test("trainAsync gives what train gives, from Arrow too", async () => {
  const X = tableFromArrays(columns);
  const y = vectorFromArray(labels);
  const options = { trees: 5, validation: { X, y }, from: Booster.train(X, y, { trees: 2 }), threads: 2 };
  const booster = await Booster.trainAsync(X, y, options);
  assertSameJson([booster, booster.history], ((local) => [local, local.history])(Booster.train(X, y, options)));
  assertSameJson(
    await Network.trainAsync(X, y, { hidden: [4], epochs: 2 }),
    Network.train(X, y, { hidden: [4], epochs: 2 }),
  );
  const model = await ReturnsModel.trainAsync(market, QUICK_OPTIONS.published);
  assertSameJson([model, model.evaluation], [getTrainedModel("published"), getTrainedModel("published").evaluation]);
});

test("the main thread stays free, and a callback stops training on the same round", async () => {
  let ticks = 0;
  const timer = setInterval(() => ticks++, 1);
  const booster = await Booster.trainAsync(columns, labels, { onProgress: ({ round }) => round < 7 });
  clearInterval(timer);
  assert.is(booster.forest.trees.length, 7);
  assert.ok(ticks > 0);
});

test("a signal stops training, before or during it", async () => {
  const controller = new AbortController();
  const reason = new Error("enough");
  const options = { trees: 1_000_000, signal: controller.signal, onProgress: () => controller.abort(reason) };
  for (let i = 0; i < 2; i++)
    assert.is(await Booster.trainAsync(columns, labels, options).catch((error) => error), reason);
});

test("an error keeps its class and code across the thread boundary", async () => {
  await assertRejects(Booster.trainAsync(columns, labels, { leafs: 3 }), "UNKNOWN_OPTION", /Did you mean "leaves"/);
  await assertRejects(
    Booster.trainAsync(columns, labels, { objective: () => {} }),
    "INVALID_ARGUMENT",
    /objective is a function/,
  );
});

test("a process that used threads exits by itself", () => {
  const program = `import { Booster } from "quantwasm";
    const X = Array.from({ length: 50000 }, (_, i) => [i % 101]), y = X.map(([x]) => x);
    Booster.train(X, y, { trees: 2, threads: 3 });
    await Booster.trainAsync(X, y, { trees: 1e6, threads: 2, signal: AbortSignal.timeout(300) }).catch((e) => console.log(e.name));`;
  const { status, stdout, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", program], {
    encoding: "utf8",
    timeout: 60_000,
  });
  assert.equal([status, stdout.trim(), stderr], [0, "TimeoutError", ""]);
});

test.run();
