// The causal part of the data-quality step. A row's output depends only on its own time step and earlier ones, so
// filtering a panel at once and one time step after another give the same bits.
import * as v from "valibot";
import { lowerBound } from "../../core/math.js";
import { numberSchema } from "../../core/options.js";
import { numberArraySchema, serializeNumbers } from "../../core/serialization.js";
import { getAssetKey, mapFields, type Panel } from "../panel.js";
import { DAY, isTimeInRange } from "../time.js";
import { type Calendar, countMissingBars } from "./calendar.js";
import type { Finding } from "./findings.js";
import { classifyJump, isBeyondMarketRange, MIN_JUMP_FACTOR } from "./jumps.js";
import { selectRows } from "./select.js";

/** What the filter remembers. It is never modified, so a stream keeps an older one in order to revise a bar. */
export interface FilterState {
  /** The open time of the last time step, or null before the first. */
  readonly time: number | null;
  /** The number of time steps so far, including those of outages. */
  readonly stepCount: number;
  /** `SLOT_COUNT` values for each asset. */
  readonly slots: Float64Array;
}

/** The last close, as given; 0 before the first. */
const LAST_CLOSE = 0;
/** `stepCount` at the last bar that was kept. */
const LAST_STEP = 1;
/** The number of price changes so far, up to `AVERAGE_SPAN`, and their exponential averages of size and of preceding repeats. */
const CHANGE_COUNT = 2;
const MEAN_MOVE = 3;
const MEAN_REPEATS = 4;
const LAST_MOVE = 5;
/** The number of consecutive closes that equal the one before. */
const REPEAT_COUNT = 6;
/** The number of bars since the last long absence; Infinity if there was none. */
const AGE = 7;
/** The factor by which prices are multiplied, and its value before the last jump. */
const SCALE = 8;
const PREVIOUS_SCALE = 9;
/** The number of bars for which the last jump's adjustment is still provisional. */
const PENDING_BARS = 10;
const IS_UNIT_CHANGE = 11;
const SLOT_COUNT = 12;

const AVERAGE_SPAN = 100;
const CONFIRMATION_BARS = 3;
/** A second move of at least this size, and this multiple of the mean move, cancels a provisional adjustment. */
const MIN_FOLLOW_UP_MOVE = 0.05;
const MIN_FOLLOW_UP_SCORE = 8;
/** A price is frozen after `MIN_FROZEN_BARS × n²` repeats, where n is the asset's mean number of bars per price change. */
export const MIN_FROZEN_BARS = 20;
const PRICE_FIELDS = ["open", "high", "low", "vwap"];
/** One of those that differs from its close by more than this factor is a bad tick. */
const MAX_PRICE_FACTOR = 100;
/** Volumes in units of the asset, which a split changes by the inverse of the price's factor. */
const BASE_VOLUME_FIELDS = ["volume", "taker_buy_volume"];

/** The number of missed bars from which an absence is long. */
const getLongAbsence = (interval: number) => (interval < DAY ? Math.min(500, (4 * DAY) / interval) : 250);

/** The absolute log ratio to third order, but bounded by 2. */
const computeMove = (close: number, lastClose: number) => (2 * Math.abs(close - lastClose)) / (close + lastClose);

const MIN_JUMP_MOVE = /* @__PURE__ */ computeMove(MIN_JUMP_FACTOR, 1);

/** Creates the state of `assetCount` assets with no history. */
export function createFilterState(assetCount: number): FilterState {
  const slots = new Float64Array(assetCount * SLOT_COUNT);
  for (let base = 0; base < slots.length; base += SLOT_COUNT) {
    slots[base + AGE] = Infinity;
    slots[base + SCALE] = slots[base + PREVIOUS_SCALE] = 1;
  }
  return { time: null, stepCount: 0, slots };
}

/** Converts the `state` of `oldAssets` to that of `newAssets`. An asset that is new has no history. */
export function reindexFilterState(
  state: FilterState,
  oldAssets: readonly string[],
  newAssets: readonly string[],
): FilterState {
  if (oldAssets === newAssets) return state;
  const { slots } = createFilterState(newAssets.length);
  const oldIndices = new Map(oldAssets.map((name, index) => [getAssetKey(name), index]));
  newAssets.forEach((name, index) => {
    const base = (oldIndices.get(getAssetKey(name)) ?? NaN) * SLOT_COUNT;
    if (base >= 0) slots.set(state.slots.subarray(base, base + SLOT_COUNT), index * SLOT_COUNT);
  });
  return { ...state, slots };
}

/** Returns the number of bars of the asset at `assetIndex` since its last long absence; Infinity if it had none. */
export function getAssetAge({ slots }: FilterState, assetIndex: number): number {
  return slots[assetIndex * SLOT_COUNT + AGE];
}

export function serializeFilterState(state: FilterState): object {
  return { ...state, slots: serializeNumbers(state.slots) };
}

export function filterStateSchema(assetCount: number) {
  const isValidSlot = (value: number, index: number) => {
    const slot = index % SLOT_COUNT;
    return (slot === SCALE || slot === PREVIOUS_SCALE ? value > 0 : value >= 0) && (slot === AGE || value < Infinity);
  };
  const isValid = (slots: Float64Array<ArrayBuffer>) =>
    slots.length === assetCount * SLOT_COUNT && slots.every(isValidSlot);
  return v.strictObject({
    time: v.nullable(numberSchema("a time", isTimeInRange)),
    stepCount: numberSchema(),
    slots: v.pipe(numberArraySchema(), v.check(isValid, "a filter state for each asset")),
  });
}

export interface FilteredBars {
  /** The bars with adjusted prices and without frozen ones. It keeps every time step, so a step may have no rows. */
  panel: Panel;
  /** The input row of each row of `panel`. Undefined if no row was removed. */
  sourceRows: Int32Array | undefined;
  /**
   * For each row of `panel`, the asset's number of bars since its last long absence, counting from 1, or Infinity if it
   * had none. Undefined if all are Infinity. A forecast needs this to reach the features' warm-up.
   */
  ages: Float32Array | undefined;
  findings: Finding[];
  state: FilterState;
  /** The state before the last time step, if `keepsPreviousState` was set. */
  previousState?: FilterState;
}

/**
 * Replaces bad ticks, adjusts splits, removes frozen prices and marks long absences. Clean bars are not copied.
 * @param initialState The `state` after the preceding bars, which had the same `assets`.
 */
export function filterBars(
  panel: Panel,
  calendar: Calendar,
  initialState = createFilterState(panel.assets.length),
  keepsPreviousState = false,
): FilteredBars {
  const filter = new BarFilter(panel, initialState.slots.slice(), getLongAbsence(calendar.interval));
  let { time, stepCount } = initialState;
  let previousState: FilterState | undefined;
  for (let step = 0; step < panel.times.length; step++) {
    if (keepsPreviousState && step === panel.times.length - 1)
      previousState = { time, stepCount, slots: filter.slots.slice() };
    const nextTime = panel.times[step];
    if (time !== null && nextTime - time !== calendar.interval) stepCount += countMissingBars(calendar, time, nextTime);
    time = nextTime;
    // A step in which every price is frozen is a forward-filled market closure, and does not count as missing bars.
    if (filter.filterStep(step, stepCount)) stepCount++;
  }
  filter.replaceInvalidPrices();
  const { fields = panel.fields, isKept, ages, findings, slots } = filter;
  const result = {
    panel: { ...panel, fields },
    sourceRows: undefined,
    ages,
    findings,
    state: { time, stepCount, slots },
    previousState,
  };
  if (!isKept) return result;
  return {
    ...result,
    ...selectRows(result.panel, (row) => isKept[row] === 1),
    ages: ages?.filter((_, row) => isKept[row]),
  };
}

/** One pass of `filterBars`. It updates `slots` in place, and allocates each output when it first differs from the input. */
class BarFilter {
  readonly findings: Finding[] = [];
  isKept: Uint8Array | undefined;
  ages: Float32Array | undefined;
  fields: Panel["fields"] | undefined;
  /** By asset, the finding of a provisional adjustment. */
  private pendingFindings: Map<number, Finding> | undefined;
  /** The sorted ratios of close to last close at the last step that needed them. */
  private market: { step: number; ratios: Float64Array } | undefined;

  constructor(
    private readonly panel: Panel,
    readonly slots: Float64Array,
    private readonly longAbsence: number,
  ) {}

  /** Filters the rows of `step`, which follows `stepCount` others. Returns whether it kept any. */
  filterStep(step: number, stepCount: number): boolean {
    const { slots, longAbsence } = this;
    const { rowOffsets, assetIndices } = this.panel;
    const closes = this.panel.fields.close;
    const endRow = rowOffsets[step + 1];
    let hasBar = false;
    for (let row = rowOffsets[step]; row < endRow; row++) {
      const base = assetIndices[row] * SLOT_COUNT;
      const close = closes[row];
      const lastClose = slots[base + LAST_CLOSE];
      const isChange = +(close !== lastClose);
      const repeatCount = slots[base + REPEAT_COUNT];
      slots[base + REPEAT_COUNT] = (repeatCount + 1) * (1 - isChange);
      // Only earlier bars decide whether a bar is kept, so that revising it cannot change that.
      if (repeatCount >= MIN_FROZEN_BARS && this.removeIfFrozen(step, row, repeatCount)) continue;
      hasBar = true;
      const elapsedSteps = stepCount - slots[base + LAST_STEP];
      slots[base + LAST_STEP] = stepCount;
      if (lastClose === 0) continue;
      if (elapsedSteps > longAbsence) {
        slots[base + AGE] = 0;
        this.addFinding("long-absence", step, row);
      }
      if (slots[base + AGE] < Infinity)
        (this.ages ??= new Float32Array(closes.length).fill(Infinity))[row] = ++slots[base + AGE];

      let move = computeMove(close, lastClose);
      if (move > MIN_JUMP_MOVE || slots[base + PENDING_BARS] > 0) move = this.examineMove(step, row, elapsedSteps);
      else if (slots[base + SCALE] !== 1) this.scalePrices(row);
      slots[base + LAST_MOVE] = move;
      // A run of repeats enters the averages when it ends, so that it does not raise its own threshold.
      let alpha = isChange * (1 / AVERAGE_SPAN);
      if (slots[base + CHANGE_COUNT] < AVERAGE_SPAN && isChange) alpha = 1 / ++slots[base + CHANGE_COUNT];
      slots[base + MEAN_MOVE] += alpha * (move - slots[base + MEAN_MOVE]);
      slots[base + MEAN_REPEATS] +=
        alpha * ((repeatCount < MIN_FROZEN_BARS ? repeatCount : MIN_FROZEN_BARS) - slots[base + MEAN_REPEATS]);
    }
    // `examineMove` reads the other assets' last closes, so they are replaced only after the whole step.
    const { isKept } = this;
    for (let row = rowOffsets[step]; row < endRow; row++) {
      if (!isKept || isKept[row]) slots[assetIndices[row] * SLOT_COUNT + LAST_CLOSE] = closes[row];
    }
    return hasBar;
  }

  /** Replaces each open, high, low or VWAP that is a bad tick with its bar's close. */
  replaceInvalidPrices(): void {
    for (const name of PRICE_FIELDS) {
      const { close, [name]: prices } = this.fields ?? this.panel.fields;
      let replaced: Float64Array | undefined;
      for (let row = 0; prices && row < prices.length; row++) {
        if (!(prices[row] > MAX_PRICE_FACTOR * close[row] || MAX_PRICE_FACTOR * prices[row] < close[row])) continue;
        (replaced ??= new Float64Array(prices))[row] = close[row];
        this.addFinding("bad-tick", lowerBound(this.panel.rowOffsets, row + 1) - 1, row);
      }
      if (replaced) this.fields = { ...(this.fields ?? this.panel.fields), [name]: replaced };
    }
  }

  /** Removes `row` and returns true if the `repeatCount` repeats before it are too many for its asset. */
  private removeIfFrozen(step: number, row: number, repeatCount: number): boolean {
    const { assetIndices } = this.panel;
    const barsPerChange = 1 + this.slots[assetIndices[row] * SLOT_COUNT + MEAN_REPEATS];
    const threshold = MIN_FROZEN_BARS * barsPerChange * barsPerChange;
    if (repeatCount < threshold) return false;
    if (repeatCount - 1 < threshold) this.addFinding("frozen-price", step, row);
    (this.isKept ??= new Uint8Array(assetIndices.length).fill(1))[row] = 0;
    return true;
  }

  private addFinding(kind: Finding["kind"], step: number, row: number): Finding {
    const finding = { kind, asset: this.panel.assets[this.panel.assetIndices[row]], time: this.panel.times[step] };
    this.findings.push(finding);
    return finding;
  }

  /** Updates the asset's scale for the move at `row`, writes its prices, and returns the size of the adjusted move. */
  private examineMove(step: number, row: number, elapsedSteps: number): number {
    const { slots } = this;
    const asset = this.panel.assetIndices[row];
    const base = asset * SLOT_COUNT;
    const close = this.panel.fields.close[row];
    const lastScale = slots[base + SCALE];
    const lastAdjustedClose = slots[base + LAST_CLOSE] * lastScale;
    const meanMove = slots[base + MEAN_MOVE] * Math.sqrt(Math.max(1, elapsedSteps));
    let mayJump = true;

    if (slots[base + PENDING_BARS] > 0) {
      const move = computeMove(close, slots[base + LAST_CLOSE]);
      const isFollowUp = move >= Math.min(MIN_JUMP_MOVE, Math.max(MIN_FOLLOW_UP_MOVE, MIN_FOLLOW_UP_SCORE * meanMove));
      const ratio = (close * slots[base + PREVIOUS_SCALE]) / lastAdjustedClose;
      const isExpired = --slots[base + PENDING_BARS] === 0 && !slots[base + IS_UNIT_CHANGE];
      // After a second large move the first was either a bad tick or the start of a real crash.
      mayJump = isFollowUp && isBeyondMarketRange(ratio);
      if (isFollowUp || isExpired) {
        slots[base + SCALE] = slots[base + PREVIOUS_SCALE];
        slots[base + PENDING_BARS] = 0;
        const finding = this.pendingFindings?.get(asset);
        if (finding) finding.kind = mayJump || computeMove(ratio, 1) < move / 2 ? "bad-tick" : "price-jump";
      }
    }

    const ratio = (close * slots[base + SCALE]) / lastAdjustedClose;
    // The last move counts too, so that no bar of a crash in progress is adjusted.
    const typicalMove = Math.max(meanMove, slots[base + LAST_MOVE] / 4);
    const jump = mayJump && classifyJump(ratio, typicalMove, this.computeMarketRatio(step, ratio));
    if (jump) {
      slots[base + PREVIOUS_SCALE] = slots[base + SCALE];
      slots[base + SCALE] /= jump.factor;
      slots[base + PENDING_BARS] = CONFIRMATION_BARS;
      slots[base + IS_UNIT_CHANGE] = Number(jump.isUnitChange);
      const finding = this.addFinding(jump.isUnitChange ? "split" : "price-jump", step, row);
      finding.ratio = ratio;
      (this.pendingFindings ??= new Map()).set(asset, finding);
    }
    if (lastScale !== 1 || slots[base + SCALE] !== 1) this.scalePrices(row, lastScale);
    return computeMove(close * slots[base + SCALE], lastAdjustedClose);
  }

  /**
   * Multiplies the prices of `row` by its asset's scale, and divides its volumes. In a bar where that changed from `lastScale`, the other
   * prices may be in either unit, so each takes the scale that brings it nearer to the close.
   */
  private scalePrices(row: number, lastScale?: number): void {
    const scale = this.slots[this.panel.assetIndices[row] * SLOT_COUNT + SCALE];
    const fields = (this.fields ??= mapFields(this.panel, (values, name) =>
      ["close", ...PRICE_FIELDS, ...BASE_VOLUME_FIELDS].includes(name) ? new Float64Array(values) : values,
    ));
    const close = (fields.close[row] *= scale);
    const volumeScale = this.getVolumeScale(row, close);
    for (const name of BASE_VOLUME_FIELDS) if (fields[name]) fields[name][row] /= volumeScale;
    for (const name of PRICE_FIELDS) {
      const prices = fields[name];
      if (!prices) continue;
      const alternative = prices[row] * (lastScale ?? scale);
      prices[row] *= scale;
      if (computeMove(alternative, close) < computeMove(prices[row], close)) prices[row] = alternative;
    }
    if (lastScale === undefined) return;
    for (const price of [close, fields.open?.[row]]) {
      if (fields.high?.[row] < price) fields.high[row] = price;
      if (fields.low?.[row] > price) fields.low[row] = price;
    }
  }

  /**
   * Returns the price scale of the unit that the volumes of `row` are in. While a jump is provisional, that is the new
   * one only if the open jumped too, since a bad close leaves the rest of its bar as it is.
   */
  private getVolumeScale(row: number, adjustedClose: number): number {
    const { slots } = this;
    const base = this.panel.assetIndices[row] * SLOT_COUNT;
    const scale = slots[base + SCALE];
    if (!slots[base + PENDING_BARS]) return scale;
    const previousScale = slots[base + PREVIOUS_SCALE];
    const open = this.panel.fields.open?.[row];
    const isOldUnit = computeMove(open * previousScale, adjustedClose) < computeMove(open * scale, adjustedClose);
    return slots[base + IS_UNIT_CHANGE] && !isOldUnit ? scale : previousScale;
  }

  /** Returns the median ratio of close to last close at `step`, without the asset whose ratio is `ownRatio`. */
  private computeMarketRatio(step: number, ownRatio: number): number {
    if (this.market?.step !== step) {
      const { rowOffsets, assetIndices, fields } = this.panel;
      const ratios = Float64Array.from(
        assetIndices.subarray(rowOffsets[step], rowOffsets[step + 1]),
        (asset, index) => fields.close[rowOffsets[step] + index] / this.slots[asset * SLOT_COUNT + LAST_CLOSE],
      );
      this.market = { step, ratios: ratios.filter(Number.isFinite).sort() };
    }
    // The asset's own ratio is at one end, and of two middle values the one nearer to it is taken.
    const { ratios } = this.market;
    if (ratios.length < 2) return 1;
    const index = ratios.length >> 1;
    return ratios[ownRatio < 1 ? index : ratios.length - 1 - index];
  }
}
