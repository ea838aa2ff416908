import { existsSync } from "node:fs";
import { formatCount } from "../dist/core/format.js";
import { bucketFeatures } from "../dist/index.js";
import { assertClose } from "../test/support/assert.js";
import { CLI } from "../test/support/cli.js";
import { simulateStocks } from "../test/support/order-flow.js";
import { getDataPath, PYTHON } from "../test/support/environment.js";
import { measureMedianMs, getPeerPath, runPythonPeer, timeProcess } from "./support/measure.js";

export const title = "Realized volatility";
export const method =
  "Features are the published measures of each bucket, from simulated tables in memory, beside vectorised pandas, " +
  "timed once; both give the same values, and ours adds a few. The whole job is a process each, on Optiver's trades.";

const CASES = [
  { source: "book", stocks: 1, buckets: 3830, rows: 400, floor: 3 },
  { source: "book", stocks: 10, buckets: 2000, rows: 20, floor: 3 },
  { source: "trades", stocks: 2, buckets: 3830, rows: 400, floor: 3 },
];

export default async function* () {
  for (const { source, stocks, floor, ...shape } of CASES) {
    const input = { [source]: simulateStocks(stocks, shape)[source] };
    const peer = runPythonPeer("bucket_features.py", { ...input, bucket: 600, rows: 100 });
    const { features } = bucketFeatures(input);
    for (const [label, values] of Object.entries(peer?.features ?? {})) {
      assertClose(features[label].subarray(0, 100), values, { tolerance: 1e-6, absolute: 1e-12, label });
    }
    yield {
      work: `Features of ${source}, ${formatCount(input[source].stock_id.length)} rows in ${formatCount(stocks * shape.buckets)} buckets`,
      ours: measureMedianMs(() => bucketFeatures(input)),
      peers: peer ? { [`pandas ${peer.version}`]: peer.ms } : {},
      floor,
    };
  }
  if (existsSync(getDataPath("volatility"))) yield measureWholeJob();
}

function measureWholeJob() {
  const data = ["--trades", getDataPath("volatility", "trades"), "--targets", getDataPath("volatility", "train.csv")];
  const ours = timeProcess(process.execPath, [CLI, "volatility", "train", ...data, "--threads", "1", "--json"]);
  const hasPeer = runPythonPeer("bucket_features.py", { trades: simulateStocks(1).trades, bucket: 600 });
  const peer = hasPeer && timeProcess(PYTHON, [getPeerPath("realized_volatility.py"), getDataPath("volatility")]);
  return {
    work: "Whole job: read, four folds and the final model",
    ours: ours.ms,
    peers: peer ? { "pandas and LightGBM, two fits and no folds": peer.ms } : {},
    note: `RMSPE out of fold ${JSON.parse(ours.stdout).rmspe.toFixed(4)}; peak ${ours.peakMiB ?? "?"} MiB`,
  };
}
