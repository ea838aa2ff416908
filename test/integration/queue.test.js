// The queue against a real Valkey or Redis server, with two worker processes.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Queue } from "bullmq";
import { Redis } from "ioredis";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { ActionsModel, ReturnsModel, searchSettings, simulateMarket, VolatilityModel } from "quantwasm";
import { connectQueue } from "quantwasm/queue";
import { VERSION } from "../../dist/training/queue/messages.js";
import { QUICK as QUICK_ACTIONS, simulateTrades } from "../actions/support.js";
import { market, QUICK_OPTIONS } from "../returns/support.js";
import { assertRejects } from "../support/assert.js";
import { createTempDirectory } from "../support/cli.js";
import { simulateStocks } from "../support/order-flow.js";
import { startCli, startServer, startWorkerProcess, stopProcesses, waitUntil } from "../support/queue.js";
import { SMALL_OPTIONS as QUICK_VOLATILITY, toCsv } from "../volatility/support.js";

const directory = createTempDirectory();
// Long enough for a column to need two chunks, and for a fit to be interrupted.
const bars = simulateMarket({ assets: 5, bars: 15_000, seed: 2 });
const SLOW = { models: ["trees"], trees: 150, window: 120, folds: 7 };
/** The folds, the validation fit and the final model. */
const FITS = SLOW.folds + 2;
const barsPath = join(directory, "bars.csv");
const modelPath = join(directory, "model.json");
const TRAIN = ["returns", "train", barsPath, "--models", "trees", "--window", "120", "--out", modelPath];
const LOCK = ["--lock-seconds", "2"];

let server, workers, queue, admin, jobs, notes, expected;

const listStartedFits = (...processes) => processes.flatMap(({ stderr }) => stderr.match(/^Fitting .*/gm) ?? []);
const listRunKeys = () => admin.keys("quantwasm:*");
const waitForCondition = (condition) => waitUntil(condition, () => String(condition));

function assertSameModel(model, local) {
  assert.ok(JSON.stringify(model) === JSON.stringify(local), "the saved model");
  for (const [name, value] of Object.entries(local.evaluation))
    assert.ok(isDeepStrictEqual(model.evaluation[name], value), name);
}

async function assertNothingLeft() {
  await waitForCondition(async () => !(await jobs.getJobCountByTypes("wait", "active", "failed", "completed")));
  assert.equal(await listRunKeys(), []);
}

test.before(async () => {
  writeFileSync(barsPath, toCsv(bars).replaceAll("NaN", ""));
  expected = ReturnsModel.train(bars, SLOW);
  server = await startServer(["--appendonly", "yes", "--proto-max-bulk-len", "1mb"]);
  workers = [];
  admin = new Redis(server.url, { maxRetriesPerRequest: null }).on("error", () => {});
  jobs = new Queue("quantwasm", { connection: admin }).on("error", () => {});
});

test.before.each(async () => {
  while (workers.length < 2) workers.push(await startWorkerProcess(server.url, LOCK));
  for (const worker of workers) worker.stderr = "";
  notes = [];
  queue = await connectQueue(server.url, { onNote: (note) => notes.push(note) });
});

test.after.each(() => queue.close());

test.after(async () => {
  admin.disconnect();
  await stopProcesses();
});

test("each pipeline gives the local model and evaluation, and leaves nothing on the server", async () => {
  const flow = simulateStocks(3, { rows: 12 });
  for (const [kind, input, options] of [
    [ReturnsModel, market, { ...QUICK_OPTIONS.default, weights: { SIM1: 1, SIM2: 2, SIM3: 3, SIM4: 1 } }],
    [ReturnsModel, market, QUICK_OPTIONS.published],
    [
      ActionsModel,
      simulateTrades({ horizons: 2, missing: 0.1 }).table,
      { ...QUICK_ACTIONS, models: ["trees", "network", "linear"] },
    ],
    [VolatilityModel, flow, { ...QUICK_VOLATILITY, ordered: true }],
  ]) {
    assertSameModel(await queue.train(kind, input, options), kind.train(input, options));
    await assertNothingLeft();
  }
  for (const worker of workers) assert.ok(listStartedFits(worker).length, "both workers took part");
});

test("a search gives the local ranking, and each worker fetches a run's columns once", async () => {
  const grid = { members: { trees: { leaves: [3, 7], l2: [1, 100] } } };
  const options = { ...QUICK_OPTIONS.default, models: ["trees", "linear"] };
  const { model, ranking } = await queue.search(ReturnsModel, market, grid, options);
  const local = searchSettings(ReturnsModel, market, grid, options);
  assert.equal(ranking, local.ranking);
  assertSameModel(model, local.model);
  // One fetch for the ranking dataset, and one for the final dataset.
  for (const { stderr } of workers) assert.ok(stderr.match(/^Fetched/gm).length <= 2, stderr);
});

/** Kills a worker that has just started a fit, and returns that fit's log line. */
async function killBusyWorker() {
  await waitForCondition(() => workers.some((worker) => listStartedFits(worker).length));
  const [killedWorker] = workers.splice(
    workers.findIndex((worker) => listStartedFits(worker).length),
    1,
  );
  await killedWorker.kill();
  return listStartedFits(killedWorker).at(-1);
}

test("the task of a worker that is killed is run again", async () => {
  const training = queue.train(ReturnsModel, bars, SLOW);
  const interrupted = await killBusyWorker();
  assertSameModel(await training, expected);
  assert.ok(listStartedFits(...workers).includes(interrupted), interrupted);
  await assertNothingLeft();
});

test("a coordinator that is killed and started again reuses the finished fits", async () => {
  const command = [...TRAIN, "--trees", "150", "--folds", "7", "--queue", server.url];
  const first = startCli(command);
  await waitForCondition(() => listStartedFits(...workers).length > 2);
  await first.kill();
  assert.is(first.stdout, "");
  const remainingKeys = await listRunKeys();
  assert.is(remainingKeys.length, 2);
  for (const key of remainingKeys) assert.ok((await admin.ttl(key)) > 0, `${key} expires`);

  const second = startCli(command);
  assert.is(await second.exited, 0, second.stderr);
  assert.match(second.stderr, /Reusing \d finished fits? of 9/);
  assert.is(listStartedFits(...workers).length, FITS);
  assert.is(readFileSync(modelPath, "utf8"), JSON.stringify(expected));
  await assertNothingLeft();
});

test("a run survives a server that is killed and restarted with persistence on", async () => {
  const training = queue.train(ReturnsModel, bars, SLOW);
  await waitForCondition(() => listStartedFits(...workers).length > 2);
  await server.process.kill();
  await waitForCondition(() => notes.length);
  assert.match(notes[0], /server at 127.0.0.1:\d+ does not answer/);
  await server.restartServer();
  assertSameModel(await training, expected);
  assert.ok(listStartedFits(...workers).length <= FITS + 2, "finished fits were kept");
  await assertNothingLeft();
});

test("concurrent runs share the queue, even two with identical first tasks", async () => {
  const { table } = simulateTrades();
  const other = await connectQueue(server.url);
  const trades = [0.5, 0.6].map((threshold, k) => ({ ...QUICK_ACTIONS, threshold, modelsPerKind: 1 + 2 * k }));
  const models = await Promise.all([
    queue.train(ReturnsModel, bars, SLOW),
    other.train(ReturnsModel, market, QUICK_OPTIONS.default),
    queue.train(ActionsModel, table, trades[0]),
    other.train(ActionsModel, table, trades[1]),
  ]).finally(() => other.close());
  const local = [
    expected,
    ReturnsModel.train(market, QUICK_OPTIONS.default),
    ...trades.map((options) => ActionsModel.train(table, options)),
  ];
  models.forEach((model, k) => assertSameModel(model, local[k]));
  await assertNothingLeft();
});

test("a task that fails fails the run with its cause, and the workers continue", async () => {
  const startTraining = (trees) =>
    queue.train(ReturnsModel, market, { ...QUICK_OPTIONS.published, members: { trees } });
  await assertRejects(
    startTraining({ objective: "logistic" }),
    "QUEUE_FAILURE",
    /The fit of .*trees failed: .*0 (to|and|or) 1.*worker \d+ on/,
  );
  await assertRejects(
    startTraining({ objective: () => {} }),
    "INVALID_OPTION",
    /members.trees.objective is a function/,
  );
  assertSameModel(await startTraining({}), ReturnsModel.train(market, QUICK_OPTIONS.published));
  await jobs.clean(0, 0, "failed");
  await assertNothingLeft();
});

test("a task that keeps losing its worker fails the run", async () => {
  await workers.pop().kill();
  const failure = assertRejects(
    queue.train(ReturnsModel, bars, { ...SLOW, folds: 1, trees: 100_000 }),
    "QUEUE_FAILURE",
    /every worker that took it died/,
  );
  let failed = false;
  failure.finally(() => (failed = true)).catch(() => {});
  while (!failed) {
    await waitForCondition(() => failed || listStartedFits(...workers).length);
    await workers.pop().kill();
    workers.push(await startWorkerProcess(server.url, ["--lock-seconds", "1"]));
  }
  await failure;
  await workers.pop().kill();
  await jobs.obliterate({ force: true });
});

test("a signal stops a run and removes its data", async () => {
  const controller = new AbortController();
  const training = queue.train(ReturnsModel, bars, { ...SLOW, signal: controller.signal }).catch((error) => error);
  await waitForCondition(() => workers.every(({ stderr }) => stderr.includes("Fetched")));
  controller.abort();
  assert.is((await training).name, "AbortError");
  await waitForCondition(async () => !(await jobs.getJobCountByTypes("wait", "active")));
  assert.equal(await admin.keys("*:columns"), []);
});

test("a worker rejects another version's task, and anything but a well-formed fit", async () => {
  const hash = "0".repeat(32);
  const column = { hash, width: 4 };
  const task = {
    kind: "linear",
    options: {},
    rowCount: 2,
    columns: { features: [column], labels: [column] },
    train: { start: 0, end: 2 },
  };
  const jobData = { version: VERSION, runId: hash, taskId: hash, title: "test", expirySeconds: 60, task };
  const assertJobFails = async (name, data, pattern) => {
    const { id } = await jobs.add(name, data, { attempts: 3 });
    await waitForCondition(async () => (await jobs.getJobState(id)) === "failed");
    const { failedReason, attemptsMade } = await jobs.getJob(id);
    assert.match(failedReason, pattern, failedReason);
    assert.is(attemptsMade, 1);
  };
  await assertJobFails(
    "fit",
    { ...jobData, version: "0.0.1" },
    /from quantwasm 0.0.1 and this worker has .*same version/,
  );
  await assertJobFails("script", jobData, /runs only fits/);
  await assertJobFails("fit", { ...jobData, task: { ...task, kind: "script" } }, /task.kind must be/);
  await assertJobFails(
    "fit",
    { ...jobData, task: { ...task, train: { start: 0, end: 3 } } },
    /ranges lie within its rows/,
  );
  await assertJobFails("fit", jobData, /data has expired/);
  await admin.hset(`quantwasm:0:${hash}:columns`, `${hash}`, `8 ${hash}`, `${hash}:0`, "not compressed");
  await assertJobFails("fit", jobData, /damaged/);
});

test("with no worker a run fails within seconds, at the start or later", async () => {
  const shortTimeoutQueue = await connectQueue(server.url, { patienceSeconds: 2 });
  // Workers of another database do not count.
  const command = startCli([...TRAIN, "--queue", `${server.url}/3`]);
  assert.is(await command.exited, 1);
  assert.match(command.stderr, /No worker is connected to 127.0.0.1:\d+. Start one with "quantwasm worker/);
  assert.equal(await Promise.all(workers.splice(0).map((worker) => worker.kill("SIGTERM"))), [0, 0]);
  await assertRejects(
    shortTimeoutQueue.train(ReturnsModel, market, QUICK_OPTIONS.default),
    "QUEUE_FAILURE",
    /No worker is connected/,
  ).finally(() => shortTimeoutQueue.close());
});

test("a user who lacks a permission gets an error that names the permissions, and those are enough", async () => {
  const restricted = await startServer();
  const client = new Redis(restricted.url);
  const createUser = async (name, rules) => {
    await client.acl("SETUSER", name, "on", ">secret", ...rules.split(" "));
    return `redis://${name}:secret@127.0.0.1:${restricted.port}`;
  };
  let permissions;
  for (const [name, rules] of Object.entries({
    a: "~* &* +@all -info",
    b: "~* &* +@all -@scripting",
    c: "~x &* +@all",
  })) {
    const command = startCli(["worker", "--queue", await createUser(name, rules)]);
    assert.is(await command.exited, 1, "the process exits by itself");
    [, permissions] =
      /NOPERM.*needs these permissions: (.*)/.exec(command.stderr) ?? assert.unreachable(command.stderr);
  }
  const url = await createUser("minimal", permissions);
  client.disconnect();
  await startWorkerProcess(url);
  const minimalQueue = await connectQueue(url);
  const model = await minimalQueue
    .train(ReturnsModel, market, QUICK_OPTIONS.default)
    .finally(() => minimalQueue.close());
  assertSameModel(model, ReturnsModel.train(market, QUICK_OPTIONS.default));
});

test("a password and TLS come from the URL or the environment, and the password is never shown", async () => {
  const key = join(directory, "key.pem");
  const certificate = join(directory, "certificate.pem");
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(" ");
  execFileSync("openssl", [...request, "-keyout", key, "-out", certificate], { stdio: "ignore" });
  const password = "s3cret/p@ss";
  const tls = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"];
  const { port } = await startServer((tlsPort) => [
    "--port",
    "0",
    "--tls-port",
    tlsPort,
    ...tls,
    "--requirepass",
    password,
  ]);
  const createUrl = (secret) => `rediss://${secret ? `:${encodeURIComponent(secret)}@` : ""}127.0.0.1:${port}/2`;
  const env = { NODE_EXTRA_CA_CERTS: certificate };
  const worker = await startWorkerProcess(createUrl(), [], { env: { ...env, QUANTWASM_QUEUE_PASSWORD: password } });
  const startTraining = (address, options) =>
    startCli([...TRAIN, "--trees", "2", "--json", "--queue", address], options);
  const runs = [
    startTraining(createUrl(password), { env }),
    startTraining(createUrl("s3cret"), { env }),
    startTraining(createUrl(), { env }),
    startTraining(createUrl(password)),
  ];
  assert.equal(await Promise.all(runs.map(({ exited }) => exited)), [0, 1, 1, 1]);
  [/WRONGPASS/, /NOAUTH/, /self.signed certificate/].forEach((pattern, k) =>
    assert.match(runs[k + 1].stderr, pattern, runs[k + 1].stderr),
  );
  const written = [worker, ...runs].flatMap(({ stdout, stderr }) => [stdout, stderr]);
  for (const text of [...written, readFileSync(modelPath, "utf8")]) assert.not.match(text, "s3cret");
});

test.run();
