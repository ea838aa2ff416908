// The boosting loop.
import { toSignedScore } from "../../metrics/metrics.js";
import type { FeatureMatrix, toFeatureMatrix } from "../feature-names.js";
import type { Forest } from "../forest.js";
import type { BinnedRows } from "./binned.js";
import type { Labels } from "./labels.js";
import type { Objective } from "./objectives.js";
import { createOptionError, type ResolvedFitOptions, type TrainingHistory } from "./options.js";
import { BoostingTrainer } from "./trainer.js";
import { Validator } from "./validation.js";
import type { TrainingWorkspace } from "./workspace.js";

export interface TrainedForest {
  forest: Forest;
  history: TrainingHistory;
}

/** The validated inputs of one fit. */
export interface BoostingTask {
  labels: Labels;
  objective: Objective;
  options: ResolvedFitOptions;
  /** The most leaves that the options and the row count allow in a tree. */
  maxLeaves: number;
  /** Whether other fits use the same bins. If so, a NaN label excludes its row, and the rows are not reordered. */
  sharesBins: boolean;
  /** Converts the `X` of a validation set. It is a parameter so that the pipelines' bundles omit text categories. */
  readFeatures: typeof toFeatureMatrix;
}

export function fitBinnedRows(workspace: TrainingWorkspace, binned: BinnedRows, task: BoostingTask): TrainedForest {
  const { objective, options } = task;
  const { trees: rounds, earlyStopping, onProgress, metric = objective.metric } = options;
  const forest = createInitialForest(binned, task);
  const sets = [options.validation].flat();
  if (earlyStopping && !sets.length) throw createOptionError("earlyStopping", "needs a `validation` set");
  if (options.metric && !sets.length) throw createOptionError("metric", "needs a `validation` set");
  const context = { ...task, features: binned.features, forest, metric };
  const validators = sets.map((set, i) => {
    return new Validator(workspace, set, sets.length > 1 ? `validation[${i}]` : "validation", context);
  });
  const trainer = new BoostingTrainer(workspace, binned, task, forest);

  const history: TrainingHistory = { metric, values: sets.map(() => []), bestRound: 0 };
  const newTrees = [];
  let bestScore = -Infinity;
  for (let round = 1; round <= rounds; round++) {
    for (const [output, { tree, splits }] of trainer.runRound(round).entries()) {
      newTrees.push(tree);
      for (const validator of validators) validator.addTree(output, splits, tree.leafValue);
    }
    const values = validators.map((validator) => validator.computeMetric());
    values.forEach((value, i) => history.values[i].push(value));
    const score = toSignedScore(metric, values[0]);
    if (round === 1 || !sets.length || score > bestScore) {
      bestScore = score;
      history.bestRound = round;
    }
    if (onProgress?.({ round, rounds, values }) === false) break;
    if (earlyStopping && round - history.bestRound >= earlyStopping) break;
  }
  if (earlyStopping) newTrees.length = history.bestRound * objective.outputCount;
  return { forest: { ...forest, trees: forest.trees.concat(newTrees) }, history };
}

/** The model before the first round: that of `from`, or one with only a base score. */
function createInitialForest({ matrix }: BinnedRows, { objective, options }: BoostingTask): Forest {
  const { link, outputCount } = objective;
  const { from, baseScore } = options;
  const { names, textCategories }: FeatureMatrix = matrix;
  const inputs = { ...(names && { names }), ...(textCategories && { textCategories }) };
  if (from) {
    const { features, base, steepness = 1, link: fromLink } = from.forest;
    if (baseScore !== undefined) throw createOptionError("baseScore", "cannot be given with `from`, which has its own");
    if (features !== matrix.cols) throw createOptionError("from", `has ${features} features, and X ${matrix.cols}`);
    if (steepness !== 1) throw createOptionError("from", `was trained with sigmoid ${steepness}, not 1`);
    if (fromLink === link && base.length === outputCount) return { ...from.forest, ...inputs };
    const mismatch = `has the ${fromLink} link and ${base.length} output(s), not ${link} and ${outputCount}`;
    throw createOptionError("from", `${mismatch}. Pass the \`objective\` that it was trained with`);
  }
  const requested = typeof baseScore === "number" ? Array(outputCount).fill(baseScore) : baseScore;
  const base = Float64Array.from(requested ?? objective.computeBaseScore());
  if (base.length === outputCount) return { features: matrix.cols, ...inputs, base, link, trees: [] };
  throw createOptionError("baseScore", `has ${base.length} values, but the objective has ${outputCount} outputs`);
}
