// Transposes a panel to one series of standardized returns for each asset.
import type { Panel } from "../panel.js";
import { MIN_FROZEN_BARS } from "./filter.js";

/** An asset needs more bars than this, and than this fraction of the time steps from its first bar to its last. */
const MIN_BARS = 50;
const MIN_BAR_DENSITY = 1 / 32;
/** Returns are divided by their exponential mean absolute value, and clipped. */
const SCALE_ALPHA = 1 / 32;
const RETURN_CLIP = 3;

/** One asset's standardized returns. A step without a return, or with a repeated close, has 0. */
export interface AssetReturns {
  name: string;
  firstStep: number;
  values: Float32Array;
  /** 1 where the close equals that of the step before, 2 where it differs, and 0 where either is missing or frozen. */
  changes: Uint8Array;
}

/** Returns the assets that have enough bars, and adds their returns to `marketSum`. */
export function standardizeReturns(
  { assets, rowOffsets, assetIndices, fields }: Panel,
  marketSum: Float32Array,
): AssetReturns[] {
  const firstSteps = new Int32Array(assets.length);
  const lastSteps = new Int32Array(assets.length);
  const barCounts = new Int32Array(assets.length);
  for (let step = 0, row = 0; step < marketSum.length; step++) {
    for (const endRow = rowOffsets[step + 1]; row < endRow; row++) {
      const asset = assetIndices[row];
      if (barCounts[asset]++ === 0) firstSteps[asset] = step;
      lastSteps[asset] = step;
    }
  }
  // Each tested asset has a contiguous range of `values`, which starts at `offsets[asset] + firstSteps[asset]`.
  const offsets = new Int32Array(assets.length);
  let totalLength = 0;
  const lengths = barCounts.map((barCount, asset) => {
    const length = lastSteps[asset] - firstSteps[asset] + 1;
    if (barCount <= Math.max(MIN_BARS, MIN_BAR_DENSITY * length)) return 0;
    offsets[asset] = totalLength - firstSteps[asset];
    totalLength += length;
    return length;
  });
  const values = new Float32Array(totalLength);
  const changes = new Uint8Array(totalLength);
  const closes = fields.close;
  const lastCloses = new Float64Array(assets.length);
  const scales = new Float64Array(assets.length);
  const repeatCounts = new Int32Array(assets.length);
  lastSteps.fill(-2);
  for (let step = 0, row = 0; step < marketSum.length; step++) {
    let sum = 0;
    for (const endRow = rowOffsets[step + 1]; row < endRow; row++) {
      const asset = assetIndices[row];
      const close = closes[row];
      if (lastSteps[asset] === step - 1 && lengths[asset] > 0) {
        const change = (close - lastCloses[asset]) / (close + lastCloses[asset]);
        const size = Math.abs(change);
        const scale = (scales[asset] = scales[asset] ? scales[asset] + SCALE_ALPHA * (size - scales[asset]) : size);
        const index = offsets[asset] + step;
        sum += values[index] = Math.max(-RETURN_CLIP, Math.min(RETURN_CLIP, change / (scale || 1)));
        const isChange = +(size > 0);
        repeatCounts[asset] = (repeatCounts[asset] + 1) * (1 - isChange);
        if (repeatCounts[asset] <= MIN_FROZEN_BARS) changes[index] = 1 + isChange;
      }
      lastSteps[asset] = step;
      lastCloses[asset] = close;
    }
    marketSum[step] = sum;
  }
  return assets.flatMap((name, asset) => {
    if (!lengths[asset]) return [];
    const start = offsets[asset] + firstSteps[asset];
    const end = start + lengths[asset];
    return {
      name,
      firstStep: firstSteps[asset],
      values: values.subarray(start, end),
      changes: changes.subarray(start, end),
    };
  });
}
