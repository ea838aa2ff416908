import { deepStrictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { ReturnsModel, simulateMarket } from "quantwasm";
import { toStreamBars } from "../test/returns/support.js";
import { BUNDLERS, openBrowserHost, startWorkerdHost, writePage, writeWorker } from "../test/runtimes/hosts.js";
import { findChromium, launchChromium } from "../test/support/browser.js";
import { createTempProject } from "../test/support/project.js";
import { WORKERD, WORKERD_ENVIRONMENT, WORKERD_VERSION } from "../test/support/workerd.js";
import { measureSides } from "./support/measure.js";
import { startNodeHost } from "./support/node-host.js";

const JOBS = "runtime-jobs.js";
const SAMPLES = 7;
const COLD_STARTS = 5;
/** A browser continues to initialize after a page has loaded. */
const IDLE_DELAY_MS = 500;
/** Within 1.3× of Node's time. */
const FLOOR = 1 / 1.3;

const chromium =
  findChromium() && /[\d.]+/.exec(execFileSync(findChromium(), ["--version"], { encoding: "utf8", stdio: "pipe" }))[0];

export const title = "Runtimes";
export const method = `The same bundled code on one thread in Node, Chromium ${chromium ?? "(not installed)"} and workerd \
${WORKERD_VERSION}, timed from inside. A cold start is the median of ${COLD_STARTS} new processes or pages: loading the script, \
reading a default returns model of 14 simulated assets, restoring its warm stream, and the first bar, which compiles the \
WebAssembly that it needs. The other rows are the best of ${SAMPLES} samples, taken alternately. All runtimes gave the same results.`;

const computeMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Returns each runtime's `openHost`, which starts a host, and `getLoadMs`, the load time of its script. */
async function createRuntimes(browser) {
  const directory = createTempProject("bench/support");
  writePage(directory, JOBS);
  writeWorker(directory, JOBS);
  await BUNDLERS.esbuild(directory);
  const getPageLoadMs = () =>
    performance.getEntriesByType("navigation").map((entry) => entry.domContentLoadedEventStart - entry.responseEnd)[0];
  let isolateStart;
  return Object.entries({
    Node: { openHost: () => startNodeHost(directory), getLoadMs: (host) => host.loadMs },
    ...(browser && {
      Chromium: {
        openHost: () => openBrowserHost(browser, directory),
        getLoadMs: ({ page }) => page.evaluate(getPageLoadMs),
      },
    }),
    workerd: {
      openHost: () => startWorkerdHost(directory),
      getLoadMs: () => (isolateStart ??= measureIsolateStartMs(directory)),
    },
  });
}

/** A Worker's clock does not advance while it loads, so `workerd bench` measures the start-up. */
function measureIsolateStartMs(cwd) {
  const options = { cwd, env: WORKERD_ENVIRONMENT, stdio: "pipe" };
  const { groups } = JSON.parse(execFileSync(WORKERD, ["bench", ".", "--format", "json"], options));
  return groups.flatMap(({ cases }) => cases).find(({ name }) => name === "startup:total").wallNs.median / 1e6;
}

/** Returns the arguments of `restoreStream`, and its expected forecast. */
function createWarmStream() {
  const market = simulateMarket({ assets: 14, gaps: false });
  const model = ReturnsModel.train(market);
  const stream = model.stream();
  const bars = toStreamBars(market).slice(-model.warmup - 1);
  const next = bars.pop();
  for (const bar of bars) stream.push(bar);
  return { live: [JSON.stringify(model), JSON.stringify(stream), next], expected: stream.push(next) };
}

async function measureColdStart(name, { openHost, getLoadMs }, { live, expected }) {
  const runs = [];
  while (runs.length < COLD_STARTS) {
    const host = await openHost();
    await sleep(IDLE_DELAY_MS);
    const { times, forecast } = await host.call("restoreStream", ...live);
    runs.push({ script: await getLoadMs(host), ...times });
    await host.close();
    deepStrictEqual(forecast, expected);
  }
  const parts = Object.keys(runs[0]).map(
    (part) => `${part} ${Math.round(computeMedian(runs.map((run) => run[part])))}`,
  );
  const totals = runs.map((run) => Object.values(run).reduce((sum, ms) => sum + ms));
  return { work: `Cold start, ${name}`, ours: computeMedian(totals), note: `ms: ${parts.join(", ")}` };
}

/** Returns a row for each host's prepared workload, with Node as the peer. */
async function compareHosts(work, hosts, floor) {
  const timers = Object.fromEntries(hosts.map((host) => [host.name, () => host.call("measureSample")]));
  const { Node: timeNode, ...otherTimers } = timers;
  const { ours: nodeMs, peers } = await measureSides(timeNode, otherTimers, SAMPLES);
  return Object.entries(peers).map(([name, ours]) => ({
    work: `${work}, ${name}`,
    ours,
    peers: { Node: nodeMs },
    floor,
  }));
}

export default async function* () {
  const browser = chromium && (await launchChromium());
  const hosts = [];
  const callAllHosts = (...call) => Promise.all(hosts.map((host) => host.call(...call)));
  try {
    const stream = createWarmStream();
    for (const [name, runtime] of await createRuntimes(browser)) {
      yield await measureColdStart(name, runtime, stream);
      hosts.push({ name, ...(await runtime.openHost()) });
    }
    await callAllHosts("restoreStream", ...stream.live);
    yield* await compareHosts("One live bar of 14 assets", hosts);
    for (const kernel of await hosts[0].call("listKernels")) {
      const results = await callAllHosts("prepareKernel", kernel);
      for (const result of results) deepStrictEqual(result, results[0]);
      yield* await compareHosts(kernel, hosts, FLOOR);
    }
  } finally {
    await Promise.all(hosts.map((host) => host.close()));
    await browser?.close();
  }
}
