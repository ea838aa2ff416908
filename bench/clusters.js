import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fillClusters } from "quantwasm";
import { scoreEstimates, simulateClusters, toCsv } from "../test/clusters/simulate.js";
import { CLI, createTempDirectory } from "../test/support/cli.js";
import { measureMedianMs, runPythonPeer, timeProcess } from "./support/measure.js";

export const title = "Cluster returns";
export const method =
  "Simulated clusters at the size of the original challenge: 2,090 clusters of 3 to 20 assets over 215 weeks, 30% " +
  "without labels. Our time includes linking the clusters and validating on held-out ones. scikit-learn is given the " +
  "true assets and weeks, and only its regressions are timed.";

const SIZE = { clusters: 2090, weeks: 215, assets: 150, members: [3, 20] };
/** The two sides differ only where no member is labelled: scikit-learn then gives its intercept, and we the mean. */
const RMSE_TOLERANCE = 0.02;

const toTypedColumns = (table) =>
  Object.fromEntries(Object.entries(table).map(([name, column]) => [name, new Float64Array(column)]));

function runScikitLearn({ labels, truth }, { cluster, day }) {
  const links = truth.members.flatMap((assets, code) =>
    assets.map((name) => ({ cluster: code, name, week: truth.week[code] })),
  );
  const queries = day.map((dayIndex, k) => 21 * cluster[k] + dayIndex);
  const reply = runPythonPeer("cluster_returns.py", { links, labels: toTypedColumns(labels), queries });
  return (
    reply && {
      ms: reply.ms,
      rmse: scoreEstimates({ estimates: { cluster, day, estimate: reply.estimate } }, truth.target),
    }
  );
}

export default async function* () {
  const simulated = simulateClusters(SIZE);
  const [returns, labels] = [simulated.returns, simulated.labels].map(toTypedColumns);
  const version = runPythonPeer("versions.py", ["sklearn"])?.[0];
  let peer;
  for (const preset of ["published", "default"]) {
    const result = fillClusters(returns, labels, { preset });
    const rmse = scoreEstimates(result, simulated.truth.target);
    if (preset === "published") {
      peer = runScikitLearn(simulated, result.estimates);
      if (peer && Math.abs(rmse / peer.rmse - 1) > RMSE_TOLERANCE) throw new Error(`RMSE ${rmse} against ${peer.rmse}`);
    }
    yield {
      work: `\`fillClusters\`, ${preset} preset`,
      ours: measureMedianMs(() => fillClusters(returns, labels, { preset })),
      peers: { "scikit-learn": peer?.ms },
      note: `RMSE ${rmse.toFixed(6)}${peer ? `; ${version} ${peer.rmse.toFixed(6)}` : ""}`,
    };
  }

  const directory = createTempDirectory();
  const [x, y, out] = ["x.csv", "y.csv", "filled.csv"].map((name) => join(directory, name));
  const text = toCsv(simulated.returns);
  writeFileSync(x, text);
  writeFileSync(y, toCsv(simulated.labels));
  const { ms, peakMiB } = timeProcess(process.execPath, [
    CLI,
    "clusters",
    "fill",
    "--returns",
    x,
    "--labels",
    y,
    "--out",
    out,
  ]);
  const memory = peakMiB ? `; peak ${peakMiB} MiB` : "";
  yield {
    work: "`quantwasm clusters fill`",
    ours: ms,
    note: `From ${Math.round(text.length / 1e6)} MB of CSV${memory}`,
  };
}
