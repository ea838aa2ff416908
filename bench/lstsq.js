import { ewLstsq, lstsq, RollingLstsq, rollingLstsq } from "quantwasm";
import { Random } from "../dist/core/random.js";
import { assertClose } from "../test/support/assert.js";
import { repeatRounds, importOptionalPeer, measureMedianMs, runPythonPeer } from "./support/measure.js";
import { formatErrors } from "./support/page.js";

const ROUNDS = 3;

export const title = "Least squares";
export const method =
  "Simulated, well-conditioned rows, in double precision. Ours is `lstsq` on a row-major array, standard errors " +
  "included. LAPACK is called with Fortran order, its workspace sizes and the best block sizes of `latsqr` ready made, " +
  `and each side keeps its least time of ${ROUNDS} rounds. Errors are relative, in the norm of the coefficients. ` +
  "The collinear row has two columns with a correlation of 0.9999, which rules out Cholesky QR. ml-matrix 6.15.1 solves " +
  "by QR; numpy-ts 1.7.0 takes seconds beyond the smallest problem, so it runs only that. Numba adds and subtracts " +
  "rows in the normal equations, compiled for this column count; it gives no rank or R², and is wrong after a spike.";

const SHAPES = [
  { rows: 100_000, cols: 20, floor: 1.8, goal: 3 },
  { rows: 100_000, cols: 20, isCollinear: true },
  { rows: 2000, cols: 50, floor: 1, goal: 2 },
  { rows: 5000, cols: 500, floor: 0.9, goal: 1.5 },
  { rows: 500, cols: 3 },
  { rows: 1_000_000, cols: 2 },
  { rows: 100, cols: 2000 },
];
const MOVING = { rows: 200_000, cols: 3, window: 250 };
const JAVASCRIPT_FLOOR = 2;

function simulateProblem({ rows, cols, isCollinear = false }) {
  const random = new Random(rows);
  const drawUniforms = (length) => Float64Array.from({ length }, () => random.nextUniform() - 0.5);
  const data = drawUniforms(rows * cols);
  if (isCollinear) for (let i = 0; i < data.length; i += cols) data[i] = data[i + 1] + 0.014 * data[i];
  return { rows, cols, isCollinear, data, y: drawUniforms(rows) };
}

const formatShape = ({ rows, cols, isCollinear }) =>
  [rows, cols].map((count) => count.toLocaleString("en")).join(" × ") + (isCollinear ? ", collinear" : "");
const assertAgreement = (actual, ours, label) => assertClose(actual, ours, { tolerance: 1e-7, absolute: 1e-10, label });

/** Returns each JavaScript package's solver for a problem, with the input already converted to that package's type. */
async function createJavascriptSolvers({ rows, cols, data, y }) {
  const ml = await importOptionalPeer("ml-matrix");
  const np = await importOptionalPeer("numpy-ts");
  const solvers = {};
  if (ml && rows >= cols) {
    const inputs = [ml.Matrix.from1DArray(rows, cols, data), ml.Matrix.columnVector(y)];
    solvers["ml-matrix"] = () => ml.solve(...inputs).getColumn(0);
  }
  if (np && rows <= 500 && rows >= cols) {
    const inputs = [np.array(data).reshape(rows, cols), np.array(y)];
    solvers["numpy-ts"] = () => np.linalg.lstsq(...inputs).x.toArray();
  }
  return solvers;
}

function* compareWithNumba(problem) {
  const { rows, cols, window } = MOVING;
  const runRolling = () => rollingLstsq(problem, problem.y, { window, intercept: true });
  const numba = runPythonPeer("rolling_lstsq.py", { ...problem, window });
  const lastWindow = { rows: window, cols, data: problem.data.subarray((rows - window) * cols) };
  const reference = lstsq(lastWindow, problem.y.subarray(-window), { intercept: true }).coefficients;
  const last = runRolling().coefficients.map((series) => series.at(-1));
  yield {
    work: `\`rollingLstsq\`, ${formatShape(MOVING)}, window ${window}`,
    ours: measureMedianMs(runRolling),
    peers: { Numba: numba?.ms },
    floor: 0.5,
    goal: 1,
    note: numba && formatErrors(reference, { ours: last, [numba.version]: numba.last }),
  };
}

function* measureMovingRegressions(problem) {
  const { rows, cols, window } = MOVING;
  yield {
    work: `\`ewLstsq\`, ${formatShape(MOVING)}`,
    ours: measureMedianMs(() => ewLstsq(problem, problem.y, { span: window, intercept: true })),
  };

  const stream = new RollingLstsq({ window, intercept: true });
  const pushes = rows / 20;
  const pushRows = () => {
    for (let i = 0; i < pushes; i++) stream.push(problem.data.subarray(i * cols, (i + 1) * cols), problem.y[i]);
  };
  yield { work: "`RollingLstsq.push`", ours: measureMedianMs(pushRows) / pushes };
}

function* compareWithLapack(problem, { floor, goal }) {
  const lapack = runPythonPeer("lstsq.py", { problems: [problem], budgetMs: 100 });
  const { coefficients } = lstsq(problem, problem.y);
  const { drivers = {}, reference } = lapack?.results[0] ?? {};
  for (const [name, actual] of Object.entries(drivers)) assertAgreement(actual.coefficients, coefficients, name);
  const peers = Object.fromEntries(Object.entries(drivers).map(([name, { ms }]) => [name, ms]));
  const ours = measureMedianMs(() => lstsq(problem, problem.y), { budgetMs: 100 });
  const [fastest] = Object.keys(peers).sort((a, b) => peers[a] - peers[b]);
  const errors = reference && formatErrors(reference, { ours: coefficients, [fastest]: drivers[fastest].coefficients });
  yield { work: formatShape(problem), ours, peers, floor, goal, note: errors ?? "" };
}

export default async function* () {
  const problems = SHAPES.map(simulateProblem);
  for (const [k, problem] of problems.entries())
    yield* repeatRounds(() => compareWithLapack(problem, SHAPES[k]), ROUNDS);
  const movingProblem = simulateProblem(MOVING);
  yield* repeatRounds(() => compareWithNumba(movingProblem), ROUNDS);
  yield* measureMovingRegressions(movingProblem);
  for (const problem of problems.filter(({ isCollinear }) => !isCollinear)) {
    const solveWithLstsq = () => lstsq(problem, problem.y).coefficients;
    const peers = {};
    for (const [name, solve] of Object.entries(await createJavascriptSolvers(problem))) {
      let actual;
      peers[name] = measureMedianMs(() => (actual = solve()), { runs: 1 });
      assertAgreement(actual, solveWithLstsq(), name);
    }
    if (!Object.keys(peers).length) continue;
    yield {
      work: `${formatShape(problem)}, against JavaScript`,
      ours: measureMedianMs(solveWithLstsq),
      peers,
      floor: JAVASCRIPT_FLOOR,
    };
  }
}
