import { nearestNeighbors } from "../dist/index.js";
import { Random } from "../dist/core/random.js";
import { formatCount } from "../dist/core/format.js";
import { assertClose } from "../test/support/assert.js";
import { measureMedianMs, runPythonPeer } from "./support/measure.js";

export const rounds = 2;
export const title = "Nearest neighbours";
export const method =
  "Every point's neighbours among the others, on uniform random coordinates, in double precision on one thread. " +
  "The peer is scikit-learn's brute-force search, and both give the same distances.";

const CASES = [
  { metric: "canberra", rows: 3830, cols: 112, k: 80, floor: 4, goal: 10 },
  { metric: "manhattan", rows: 3830, cols: 112, k: 80 },
  { metric: "euclidean", rows: 3830, cols: 112, k: 80 },
  { metric: "mahalanobis", rows: 3830, cols: 112, k: 80 },
  { metric: "manhattan", rows: 10_000, cols: 23, k: 10 },
];

export default async function* () {
  for (const { metric, rows, cols, k, floor, goal } of CASES) {
    const random = new Random(1);
    const points = { data: new Float64Array(rows * cols).map(() => random.nextUniform()), rows, cols };
    const peer = runPythonPeer("neighbors.py", { ...points, metric, k });
    const runSearch = () => nearestNeighbors(points, { k, metric });
    const farthest = runSearch().distances.filter((_, i) => i % k === k - 1);
    if (peer) assertClose(farthest, peer.farthest, { tolerance: metric === "mahalanobis" ? 1e-5 : 1e-10 });
    yield {
      work: `${k} neighbours, ${metric}, ${formatCount(rows)} × ${cols}`,
      ours: measureMedianMs(runSearch),
      peers: peer ? { [`scikit-learn ${peer.version}`]: peer.ms } : {},
      floor,
      goal,
    };
  }
}
