import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ema, ReturnsModel, simulateMarket } from "quantwasm";
import { suite } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { createServer } from "vite";
import { assertSameModel, assertSameNumbers } from "../runtimes/agreement.js";
import { BUNDLERS, openBrowserHost, openPageHost, writePage } from "../runtimes/hosts.js";
import { KINDS, train } from "../runtimes/jobs/portable.js";
import { ISOLATION_HEADERS, launchChromium, launchFirefox } from "../support/browser.js";
import { createTempDirectory } from "../support/cli.js";
import { getRepositoryPath, createTempProject } from "../support/project.js";
import { runPython } from "../support/python.js";

/** Creates a suite with a browser as `context.browser`. */
function createBrowserSuite(title, launchBrowser = launchChromium) {
  const test = suite(title);
  test.before(async (context) => void (context.browser = await launchBrowser()));
  test.after(({ browser }) => browser?.close());
  return test;
}

function createPageProject() {
  const directory = createTempProject("test/runtimes/jobs");
  writePage(directory, "page.js");
  return directory;
}

/** Returns simulated bars in whole cents, which every format stores exactly, and their bytes in each format. */
function writeBarFiles() {
  const { time, ...closes } = simulateMarket({ assets: 2, bars: 1000, gaps: false });
  const roundToCents = (prices) => prices.map((price) => Math.round(price * 100) / 100);
  const bars = { time, SIM1: roundToCents(closes.SIM1), SIM2: roundToCents(closes.SIM2) };
  const directory = createTempDirectory();
  const names = runPython(getRepositoryPath("test/integration/oracles/bar_files.py"), { directory, bars });
  return { bars, files: new Map(names.map((name) => [name, [...readFileSync(join(directory, name))]])) };
}
let barFiles;

async function assertWorkersEnd(page) {
  for (let waited = 0; page.workers().length && waited < 10_000; waited += 50) await sleep(50);
  assert.is(page.workers().length, 0);
}

for (const [bundler, browserName, launchBrowser, workerEvent] of [
  ["esbuild", "Chromium", launchChromium, "worker"],
  ["vite", "Chromium", launchChromium, "worker"],
  ["esbuild", "Firefox", launchFirefox, "workercreated"],
]) {
  const test = createBrowserSuite(`a page from ${bundler} in ${browserName}, under a strict policy`, launchBrowser);

  test.before(async (context) => {
    const directory = createPageProject();
    await BUNDLERS[bundler](directory);
    context.plain = await openBrowserHost(context.browser, directory);
    context.isolated = await openBrowserHost(context.browser, directory, ISOLATION_HEADERS);
  });
  test.after(({ plain, isolated }) => Promise.allSettled([plain?.close(), isolated?.close()]));

  test("saved models give Node's forecasts, bit for bit", ({ plain }) => assertSameNumbers(plain));

  test("a worker trains Node's model, on one thread where the page is not isolated", async ({ plain }) => {
    let started = 0;
    plain.page.on(workerEvent, () => started++);
    for (const kind of KINDS) assertSameModel(await plain.call("trainAsync", kind, { threads: 3 }), kind);
    assert.is(started, KINDS.length);
  });

  test("several threads train Node's model where the page is isolated, and then end", async ({ isolated }) => {
    let started = 0;
    isolated.page.on(workerEvent, () => started++);
    for (const kind of KINDS) assertSameModel(await isolated.call("trainAsync", kind, { threads: 3 }), kind);
    assert.ok(started >= KINDS.length + 2, `only ${started} workers started`);
    await assertWorkersEnd(isolated.page);
  });

  test("train on the page's own thread takes threads, and uses one", async ({ isolated }) => {
    assertSameModel(await isolated.call("train", "booster", { threads: 2 }), "booster");
  });

  test("progress is reported, and a callback can stop a booster", async ({ plain, isolated }) => {
    for (const host of [plain, isolated]) {
      const { background, foreground } = await host.call("collectProgress");
      assert.ok(foreground.length > 10);
      assert.equal(background, foreground);
      assert.is(await host.call("stopAtRound", 7), train("booster", { trees: 7 }));
    }
  });

  test("a signal cancels a job and ends its workers", async ({ plain, isolated }) => {
    for (const host of [plain, isolated]) assert.match(await host.call("abortTraining", 2), /^AbortError/);
    for (const host of [plain, isolated]) await assertWorkersEnd(host.page);
  });

  test("the readers take every format, and the writers' output round-trips", async ({ plain }) => {
    const { bars, files } = (barFiles ??= writeBarFiles());
    const close = [...bars.SIM1].flatMap((price, step) => [price, bars.SIM2[step]]);
    assert.is(files.size, 11);
    for (const [name, bytes] of files) {
      const expected = { assets: ["SIM1", "SIM2"], times: [...bars.time], close };
      assert.equal(await plain.call("readFile", name, bytes), expected, name);
    }
    const saved = await plain.call("trainOnFile", "bars.csv", files.get("bars.csv"));
    assert.ok(saved === JSON.stringify(ReturnsModel.train(bars)));
    for (const format of ["csv", "json", "arrow"]) {
      assert.equal(await plain.call("roundTripTable", format), { name: ["a", "b"], value: [1.5, null] });
    }
  });

  test("no earlier test violated the content security policy", ({ plain, isolated }) => {
    assert.equal([...plain.errors, ...isolated.errors], []);
  });

  test("errors name their cause, and training works afterwards", async ({ plain }) => {
    assert.match(await plain.call("trainWithUnknownOption"), /^QuantwasmError: .*Did you mean "leaves"/);
    assert.match(await plain.call("trainWithoutWorkerScript"), /^QuantwasmError: The training worker did not load/);
    assertSameModel(await plain.call("trainAsync", "booster"), "booster");
  });

  test.run();
}

const test = createBrowserSuite("other pages");

test("Vite's development server needs no setting", async ({ browser }) => {
  const server = await createServer({
    root: createPageProject(),
    configFile: false,
    logLevel: "error",
    server: { host: "127.0.0.1", port: 0, headers: ISOLATION_HEADERS },
  });
  await server.listen();
  const host = await openPageHost(browser, server.resolvedUrls.local[0], () => server.close());
  try {
    assertSameModel(await host.call("trainAsync", "returns", { threads: 2 }), "returns");
  } finally {
    await host.close();
  }
});

test("the indicators example draws and follows its slider, with no worker in its bundle", async ({ browser }) => {
  const directory = createTempProject("examples/indicators");
  await BUNDLERS.vite(directory);
  assert.is(readdirSync(join(directory, "dist/assets")).length, 1);
  const { page, errors, close } = await openBrowserHost(browser, directory);
  try {
    await page.locator("input").fill("21");
    const average = ema(simulateMarket({ assets: 1, bars: 1000 }).SIM1, { span: 21 });
    assert.match(await page.locator("output").textContent(), `Over 21 bars: EMA ${average.at(-1).toFixed(4)}`);
    assert.is(await page.locator("#upper").evaluate((line) => line.points.length), 980);
    assert.equal(errors, []);
  } finally {
    await close();
  }
});

test.run();
