// Validates a panel that the caller built or modified.
import { QuantwasmError } from "../core/errors.js";
import { checkLength } from "./column.js";
import { getAssetKey, type DensePanel, fromDensePanel, type Panel, toDenseField } from "./panel.js";
import { isTimeInRange } from "./time.js";

/** Returns `input` in sparse layout. A dense `close` that differs from `fields.close` replaces all fields. */
export function validatePanel(input: Panel | DensePanel): Panel {
  const { assets, times, interval, weights, notes } = input;
  assertRule(Array.isArray(notes), "notes must be an array");
  assertRule(
    Array.isArray(assets) &&
      assets.every((name, k) => typeof name === "string" && (!k || assets[k - 1] < name)) &&
      new Set(assets.map(getAssetKey)).size === assets.length,
    "assets must be sorted names that differ by more than case and separators",
  );
  assertRule(
    times instanceof Float64Array && areAscendingTimes(times),
    "times must be ascending milliseconds since 1970, in a Float64Array",
  );
  assertRule(interval > 0 || times.length === 1, "interval must be a positive number of milliseconds");
  assertRule(
    !weights || (weights.length === assets.length && weights.every((weight) => weight >= 0 && weight < Infinity)),
    "weights must be one finite number, zero or more, for each asset",
  );
  // The descriptor has no value while a lazy `close` is unread.
  const hasDenseClose = !("fields" in input) || Object.getOwnPropertyDescriptor(input, "close")?.value !== undefined;
  const panel = hasDenseClose ? resolveDenseClose(input as DensePanel) : input;
  validateRows(panel);
  return panel;
}

function resolveDenseClose(input: DensePanel & Partial<Panel>): Panel {
  const { close, assets, times } = input;
  assertRule(close instanceof Float64Array, "close must be a Float64Array");
  checkLength(close, times.length * assets.length, "A panel's close");
  const index = close.findIndex((value) => value <= 0 || value === Infinity);
  assertRule(index < 0, `closes must be positive or NaN, but close[${index}] is ${close[index]}`);
  if (input.fields && input.rowOffsets?.length === times.length + 1) {
    const { close: _, ...panel } = input as DensePanel & Panel;
    if (toDenseField(panel, "close").every((value, cell) => Object.is(value, close[cell]))) return panel;
  }
  return fromDensePanel(input);
}

function validateRows({ assets, times, rowOffsets, assetIndices, fields }: Panel): void {
  assertRule(
    rowOffsets instanceof Int32Array &&
      assetIndices instanceof Uint16Array &&
      rowOffsets[0] === 0 &&
      rowOffsets.at(-1) === assetIndices.length,
    "rowOffsets must be an Int32Array from 0 to the length of assetIndices, which must be a Uint16Array",
  );
  checkLength(rowOffsets, times.length + 1, "A panel's rowOffsets");
  for (const [name, values] of Object.entries(fields ?? {})) {
    assertRule(
      values instanceof Float64Array || values instanceof Float32Array,
      `fields.${name} must be a Float64Array or a Float32Array`,
    );
    checkLength(values, assetIndices.length, `A panel's fields.${name}`);
  }
  assertRule(fields?.close?.length > 0, "close must hold at least one bar");
  const { close } = fields;
  const assetCount = assets.length;
  for (let step = 0, row = 0; step < times.length; step++) {
    const end = rowOffsets[step + 1];
    assertRule(row <= end && end <= close.length, "rowOffsets must not decrease");
    let asset = -1;
    while (row < end && isValidPrice(close[row]) && asset < (asset = assetIndices[row])) row++;
    assertRule(row === end || isValidPrice(close[row]), "fields.close must be positive and finite");
    assertRule(
      row === end && asset < assetCount,
      "assetIndices must be indices of assets, ascending within each time step",
    );
  }
}

function isValidPrice(price: number): boolean {
  return price > 0 && price < Infinity;
}

function areAscendingTimes(times: Float64Array): boolean {
  for (let step = 1; step < times.length; step++) if (!(times[step - 1] < times[step])) return false;
  return !times.length || (isTimeInRange(times[0]) && isTimeInRange(times.at(-1)!));
}

function assertRule(isSatisfied: boolean, rule: string): void {
  if (!isSatisfied) throw new QuantwasmError("INVALID_ARGUMENT", `A panel's ${rule}.`, { argument: "bars" });
}
