import { readdirSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { PositionStream, ReturnsModel, simulateMarket } from "quantwasm";
import { suite } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { readFixture } from "../io/support.js";
import { toStreamBars } from "../returns/support.js";
import { assertSameModel, assertSameNumbers } from "../runtimes/agreement.js";
import { startWorkerdHost, writeWorker } from "../runtimes/hosts.js";
import { KINDS } from "../runtimes/jobs/portable.js";
import { readColumns } from "../runtimes/jobs/readers.js";
import { createTempProject, getRepositoryPath, writeFiles } from "../support/project.js";
import { startWorkerd } from "../support/workerd.js";

const library = suite("the library in workerd");

library.before(async (context) => {
  const directory = createTempProject("test/runtimes/jobs");
  writeWorker(directory, "portable.js");
  context.host = await startWorkerdHost(directory);
});
library.after(({ host }) => host?.close());

library("saved models give Node's forecasts, bit for bit", ({ host }) => assertSameNumbers(host));

library("train gives Node's model, and trainAsync says that there are no threads", async ({ host }) => {
  for (const kind of KINDS) assertSameModel(await host.call("train", kind, { threads: 2 }), kind);
  assert.match(await host.call("trainAsync", "booster").catch((error) => error.message), "has no threads");
});

library("the readers give Node's tables for CSV, Arrow, and Parquet with Snappy or Zstandard", async () => {
  const directory = createTempProject("test/runtimes/jobs");
  writeWorker(directory, "readers.js");
  const host = await startWorkerdHost(directory);
  const names = readdirSync(getRepositoryPath("test/fixtures/files")).filter(
    (name) => !/^bomb|gzip\.parquet$|\.py$/.test(name),
  );
  const files = [...names.map((name) => [name, readFixture(name)]), ["a.csv.gz", gzipSync("date,x\n14/03/2025,1.5\n")]];
  try {
    for (const [name, bytes] of files) {
      assert.equal(await host.call("readColumns", name, Array.from(bytes)), await readColumns(name, bytes), name);
    }
  } finally {
    await host.close();
  }
});

library.run();

const test = suite("the edge example");
const TOKEN = "a token for tests";
/** Half of what Cloudflare allows. */
const ENVIRONMENT = { TOKEN, WORKERD_ISOLATE_MEMORY_MB: "64" };
const MAX_VALUE_BYTES = 2_000_000;
const roundTripJson = (value) => JSON.parse(JSON.stringify(value));

const market = simulateMarket({ assets: 20, bars: 4000, gaps: false });
const bars = toStreamBars(market);
let model, directory, server;
/** A reference stream in Node that receives every bar that the Worker accepts, and the index of the next bar. */
let referenceStream, referenceSizer, nextIndex;

/** Applies `bar` to the reference streams, and returns what the Worker should. */
function applyToReference(method, bar, options) {
  const forecast = referenceStream[method](bar, options);
  return roundTripJson({
    time: referenceStream.time,
    forecast,
    orders: referenceSizer[method]({ ...bar, forecasts: forecast }),
  });
}

function resetReference(deployedModel) {
  referenceStream = deployedModel.stream();
  referenceSizer = new PositionStream({ horizon: deployedModel.settings.horizon });
  nextIndex = 0;
}

async function sendRequest(method, path, body, headers = { Authorization: `Bearer ${TOKEN}` }) {
  const isJsonBody = Array.isArray(body) || body?.constructor === Object;
  const response = await fetch(server.url + path, {
    method,
    headers,
    body: isJsonBody ? JSON.stringify(body) : body,
    duplex: "half",
  });
  return { status: response.status, ...(await response.json()) };
}

async function assertPushes(count) {
  const batch = bars.slice(nextIndex, (nextIndex += count));
  const forecasts = batch.map((bar) => applyToReference("push", bar));
  const response = await sendRequest("POST", "bars", { bars: batch });
  assert.is(response.error, undefined);
  assert.equal(response.forecasts, forecasts);
  return response.forecasts.at(-1).forecast;
}

async function assertErrorResponse(request, status, pattern) {
  const response = await request;
  assert.is(response.status, status, response.error);
  assert.match(response.error, pattern);
}

async function restartServer(deployedModel = model) {
  await server?.stop();
  writeFiles(directory, { "model.json": JSON.stringify(deployedModel) });
  server = await startWorkerd(directory, ENVIRONMENT);
}

test.before(async () => {
  model = ReturnsModel.train(market, { window: 1440, folds: 1, boundaries: market.time.slice(3500, 3501) });
  resetReference(model);
  directory = createTempProject("examples/edge");
  await restartServer();
});
test.after(() => server?.stop());

test("it gives Node's forecasts, and null until it is warm", async () => {
  const { time, warmup, assets } = await sendRequest("GET", "stream");
  assert.equal({ time, warmup, assets }, { time: null, warmup: model.warmup, assets: model.assets });
  assert.is((await assertPushes(3)).SIM01, null);
  await restartServer();
  while (nextIndex < model.warmup) await assertPushes(1000);
  assert.type((await assertPushes(1)).SIM01, "number");
});

test("a state too large for one stored value survives crashes, as do revisions", async () => {
  assert.ok(JSON.stringify(referenceStream).length > 1.5 * MAX_VALUE_BYTES);
  for (const count of [2, 600]) {
    await assertPushes(count);
    await restartServer();
    const revised = {
      ...bars[nextIndex - 1],
      close: { ...bars[nextIndex - 1].close, SIM03: 1.01 * bars[nextIndex - 1].close.SIM03 },
    };
    assert.equal(await sendRequest("PUT", "bars/last", revised), {
      status: 200,
      ...applyToReference("revise", revised),
    });
    await restartServer();
    await assertPushes(1);
  }
});

test("a batch with one invalid bar changes nothing", async () => {
  const batch = [bars[nextIndex], bars[nextIndex + 1], { ...bars[nextIndex + 2], close: { SIM01: -1 } }];
  await assertErrorResponse(
    sendRequest("POST", "bars", { bars: batch }),
    422,
    /bars\[2\].*close of "SIM01" must be a positive/,
  );
  assert.is((await sendRequest("GET", "stream")).time, referenceStream.time);
  await assertPushes(3);
});

test("invalid and oversized requests are rejected with the cause", async () => {
  const large = " ".repeat(1_000_001);
  for (const [body, status, pattern] of [
    [undefined, 400, /not JSON/],
    ['{"bars": [', 400, /not JSON/],
    [Uint8Array.of(0xff), 400, /not UTF-8/],
    ["null", 400, /must be \{ "bars"/],
    [{ bars: [] }, 400, /must be \{ "bars"/],
    [{ bars: [bars[nextIndex]], allowGaps: true }, 400, /"allowGap"/],
    [{ bars: [null] }, 422, /must be an object/],
    [{ bars: [{ time: bars[nextIndex].time }] }, 422, /close must be a record/],
    [{ bars: [bars[nextIndex - 1]] }, 422, /already pushed/],
    [{ bars: [bars[nextIndex + 1]] }, 422, /Backfill/],
    [large, 413, /over 1,000,000 bytes/],
    [new Blob([large]).stream(), 413, /over 1,000,000 bytes/],
  ]) {
    await assertErrorResponse(sendRequest("POST", "bars", body), status, pattern);
  }
  await assertErrorResponse(sendRequest("PUT", "bars/last", bars[0]), 422, /Only the last bar/);
  await assertErrorResponse(sendRequest("GET", "bars"), 404, /POST \/bars/);
  await assertPushes(1);
});

test("a request without the token changes nothing", async () => {
  for (const headers of [{}, { Authorization: "Bearer " }, { Authorization: `Bearer ${TOKEN.toUpperCase()}` }]) {
    await assertErrorResponse(sendRequest("POST", "bars", { bars: [bars[nextIndex]] }, headers), 401, /token/);
    await assertErrorResponse(sendRequest("DELETE", "stream", undefined, headers), 401, /token/);
  }
  await assertPushes(1);
});

test("of two requests with the same bar, one is accepted", async () => {
  const bar = bars[nextIndex++];
  const responses = await Promise.all([0, 1].map(() => sendRequest("POST", "bars", { bars: [bar] })));
  assert.equal(responses.map(({ status }) => status).sort(), [200, 422]);
  applyToReference("push", bar);
  await assertPushes(1);
});

test("an allowed gap is persisted, and unknown assets are named", async () => {
  const { time, close } = bars[(nextIndex += 6) - 1];
  const bar = { time, close: { ...close, NEW: 1 } };
  const response = await sendRequest("POST", "bars", { bars: [bar], allowGap: true });
  assert.equal(response.forecasts, [applyToReference("push", bar, { allowGap: true })]);
  assert.equal(response.unknownAssets, ["NEW"]);
  await restartServer();
  await assertPushes(1);
});

test("a bar may be ccxt candles with the positions held, and invalid positions change nothing", async () => {
  const { time, close } = bars[nextIndex++];
  const candles = Object.fromEntries(
    Object.entries(close).map(([name, price]) => [name, [time, price, price, price, price, 1]]),
  );
  await assertErrorResponse(
    sendRequest("POST", "bars", { bars: [{ candles, positions: { SIM01: "all" } }] }),
    422,
    /must be a number/,
  );
  const bar = { candles, positions: { SIM01: 0.2, SIM02: -0.2 } };
  assert.equal((await sendRequest("POST", "bars", { bars: [bar] })).forecasts, [applyToReference("push", bar)]);
  const { weights } = await sendRequest("GET", "stream");
  assert.equal(weights, referenceSizer.weights);
  assert.ok(weights.SIM01 > 0.1);
});

test("a retrained model with other features continues the stored stream", async () => {
  model = ReturnsModel.train(market, { window: 600, folds: 1, models: ["linear"] });
  referenceStream.replaceModel(model);
  for (let round = 0; round < 2; round++) {
    await restartServer();
    assert.type((await assertPushes(1)).SIM01, "number");
  }
});

test("a model that mismatches the stored stream returns 409, and keeps the state until DELETE", async () => {
  const other = ReturnsModel.train(simulateMarket({ assets: 10, bars: 1000 }), { models: ["linear"], horizon: 5 });
  await restartServer(other);
  await assertErrorResponse(sendRequest("POST", "bars", { bars: [bars[nextIndex]] }), 409, /DELETE \/stream/);
  await restartServer();
  await assertPushes(1);
  await restartServer(other);
  assert.is((await sendRequest("DELETE", "stream")).time, null);
  resetReference(other);
  await assertPushes(other.warmup + 1);
});

test.run();
