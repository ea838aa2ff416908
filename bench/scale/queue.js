import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { createTempDirectory } from "../../test/support/cli.js";
import { getDataPath } from "../../test/support/environment.js";
import { startCli, startServer, startWorkerProcess, stopProcesses, VALKEY } from "../../test/support/queue.js";
import { repeatRounds } from "../support/measure.js";

const BARS = getDataPath("bars", "2021-spot");
const GRID = {
  members: {
    trees: { leaves: [7, 31], learningRate: [0.02, 0.05] },
    network: {
      hidden: [
        [32, 16],
        [64, 32],
      ],
    },
  },
};
const LONG_GRID = { members: { trees: { leaves: [31, 127], learningRate: [0.01, 0.02] } } };
const PUBLISHED = ["--preset", "published", "--models", "trees"];
const JOBS = {
  "Default job": [],
  "Published job, 100 trees": [...PUBLISHED, "--trees", "100"],
  "Published job, trees stopped early": PUBLISHED,
  "Search of 8 candidates": createSearchFlags(GRID),
};
const ROUNDS = 2;
const canPin = spawnSync("taskset", ["-c", "0,1", "true"]).status === 0;

export const title = "Training on a queue";
export const method = `\`quantwasm returns train\` on the real 1-minute bars of 2021-spot, from start to exit: the minimum of ${ROUNDS} rounds, except for the last job, which is timed once. \
Each worker is a new process on one thread, started beforehand. The local run has one core, and so does each worker\
${canPin ? "" : " (not pinned here)"}; the server and the coordinator share the same two cores. Every run saves the same \
model. The grids are \`${JSON.stringify(GRID)}\` and \`${JSON.stringify(LONG_GRID)}\`. A ratio of 0.87 is a cost of 15%.`;

function createSearchFlags(grid) {
  const path = join(createTempDirectory(), "grid.json");
  writeFileSync(path, JSON.stringify(grid));
  return ["--search", path];
}

const pinToCores = (cores) => ({ prefix: canPin ? ["taskset", "-c", cores] : [] });

async function runTraining(flags, cores) {
  const modelPath = join(createTempDirectory(), "model.json");
  const start = performance.now();
  const run = startCli(["returns", "train", BARS, "--threads", "1", "--out", modelPath, ...flags], pinToCores(cores));
  if (await run.exited) throw new Error(run.stderr);
  return { ms: performance.now() - start, model: readFileSync(modelPath, "utf8") };
}

async function trainOnQueue(flags, cores) {
  const { url } = await startServer();
  const workers = await Promise.all(cores.map((core) => startWorkerProcess(url, [], pinToCores(core))));
  const run = await runTraining([...flags, "--queue", url], "0,1");
  const client = new Redis(url);
  const received = Number(/total_net_input_bytes:(\d+)/.exec(await client.info("stats"))[1]);
  client.disconnect();
  await stopProcesses();
  const fits = workers.flatMap(({ stderr }) => stderr.match(/^Fitting/gm) ?? []).length;
  return { ...run, note: `${fits} fits; ${Math.round(received / 1e6)} MB sent to the server` };
}

async function* compareExecutors(job, flags) {
  const local = await runTraining(flags, "1");
  const oneWorker = await trainOnQueue(flags, ["1"]);
  const twoWorkers = await trainOnQueue(flags, ["0", "1"]);
  if (oneWorker.model !== local.model || twoWorkers.model !== local.model) throw new Error(`${job}: the models differ`);
  yield {
    work: `${job}, one worker`,
    ours: oneWorker.ms,
    peers: { "local thread": local.ms },
    floor: 1 / 1.15,
    note: oneWorker.note,
  };
  yield { work: `${job}, two workers`, ours: twoWorkers.ms, peers: { "one worker": oneWorker.ms }, floor: 1.7 };
}

export default async function* () {
  if (!existsSync(BARS) || spawnSync(VALKEY, ["--version"]).status !== 0) {
    return console.error("This needs the bars of 2021-spot, and valkey-server on PATH or in QUANTWASM_VALKEY.");
  }
  for (const [job, flags] of Object.entries(JOBS)) yield* repeatRounds(() => compareExecutors(job, flags), ROUNDS);
  yield* compareExecutors("Search of 4 published candidates", [...PUBLISHED, ...createSearchFlags(LONG_GRID)]);
}
