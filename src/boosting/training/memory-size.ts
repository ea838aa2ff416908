import { BIN_BYTES } from "#wasm/boosting";
import { QuantwasmError } from "../../core/errors.js";
import { formatCount } from "../../core/format.js";
import type { Matrix } from "../../data/matrix.js";
import { formatMebibytes, MAX_WORKSPACE_BYTES } from "../../wasm/workspace.js";
import { type FeatureBins, hasWideBins } from "./bins.js";
import type { BoostingTask } from "./fit.js";
import { getHistogramSize } from "./histograms.js";
import { planStripes } from "./partition.js";
import type { TrainingWorkspace } from "./workspace.js";

/** Throws, before any row is binned, if the job exceeds the memory limit. Without `task`, assumes the smallest fit. */
export function validateMemorySize(
  workspace: TrainingWorkspace,
  { rows, cols }: Matrix,
  features: readonly FeatureBins[],
  task?: BoostingTask,
): void {
  const isWide = hasWideBins(features);
  const { maxLeaves = 2, objective, labels } = task ?? {};
  const outputBytes = (objective?.computeGradients ? 16 : 8) * (objective?.outputCount ?? 1);
  const binBytes = 2 * rows * cols * (isWide ? 2 : 1);
  const scoreBytes = rows * (2 + outputBytes + (labels?.weights ? 4 : 0) + (objective?.needsLabels ? 4 : 0));
  const { stripeCount, listBytes } = planStripes(workspace, rows, maxLeaves);
  const scratchBytes = stripeCount * workspace.kernels.getHistogramScratchBytes(cols, isWide);
  const treeBytes = maxLeaves * getHistogramSize(features) * BIN_BYTES + listBytes + scratchBytes;
  const actual = binBytes + scoreBytes + treeBytes;
  if (actual <= MAX_WORKSPACE_BYTES) return;
  const [total, bins, scores, trees] = [actual, binBytes, scoreBytes, treeBytes].map(formatMebibytes);
  const message =
    `Training on ${formatCount(rows)} rows × ${formatCount(cols)} columns needs ${total} (${bins} for bins, ` +
    `${scores} for scores, ${trees} for ${maxLeaves} leaves), and the WebAssembly limit is 4,096 MiB. ` +
    `Use fewer rows, columns or \`leaves\`${isWide ? ", or `maxBins` of at most 255" : ""}.`;
  throw new QuantwasmError("OUT_OF_MEMORY", message, { actual, limit: MAX_WORKSPACE_BYTES });
}
