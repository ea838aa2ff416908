import * as v from "valibot";
import { addErrorContext, QuantwasmError } from "../../core/errors.js";
import { parseOptions } from "../../core/options.js";
import { getAssetKey, type Panel, toAssetName } from "../../data/panel.js";
import { cleanBars } from "../../data/quality/index.js";
import { readBars, readTable } from "../../io/index.js";
import { checkOutputs, openFiles } from "../../io/node/index.js";
import { durationSchema, toBarCount } from "../../pipelines/returns/options.js";
import { BACKTEST_FIELDS, delaySchema } from "../../portfolio/backtest.js";
import type { ForecastTable } from "../../portfolio/long-table.js";
import { alignForecasts } from "../../portfolio/positions.js";
import { createPositionEntries } from "../../portfolio/sizer.js";
import { backtestStrategy } from "../../portfolio/strategy.js";
import { buildBacktestReport } from "../../report/backtest.js";
import { renderText } from "../../report/text.js";
import { getBarOptions, getTableOptions } from "../input.js";
import { printResult } from "../output.js";
import { writeOutputs } from "../report.js";
import type { BacktestFlags } from "./command.js";

export async function backtestFiles(forecastsPath: string, barPaths: string[], flags: BacktestFlags): Promise<void> {
  const entries = { ...createPositionEntries(), horizon: durationSchema(), delay: delaySchema() };
  const optionFlags = Object.fromEntries(Object.entries(flags).filter(([name]) => name in entries));
  const { delay, horizon, ...sizing } = parseOptions(v.strictObject(entries), optionFlags, "returns backtest");
  const inputPaths = [forecastsPath, ...barPaths];
  checkOutputs([{ table: flags.out }, flags.report], inputPaths);
  const table = await readTable(await openFiles(forecastsPath), {
    ...getTableOptions(flags, "time"),
    columns: ["time", "asset", "prediction"],
    text: ["asset"],
  });
  const input = await readBars(await openFiles(barPaths), { ...getBarOptions(flags), fields: BACKTEST_FIELDS });
  const { panel: bars, excludedAssets, findings } = cleanBars(input);
  const options = { ...sizing, horizon: toBarCount(horizon, bars.interval, "horizon") };
  let forecasts: Float64Array;
  try {
    forecasts = selectForecasts(table as unknown as ForecastTable, bars, excludedAssets);
  } catch (error) {
    throw addErrorContext(`${forecastsPath}:`, error);
  }

  const strategy = { bars, forecasts, options, delay };
  const result = backtestStrategy(strategy);
  const { positions, time: _time, equity: _equity, ...figures } = result;
  const orders = { ...positions, time: { times: positions.time } };
  await writeOutputs([[flags.out, orders]], flags, () => buildBacktestReport(strategy, result, true), inputPaths);
  const report = buildBacktestReport(strategy, result, false);
  const { verdict, notes } = report;
  const summary = { ...figures, ...options, delay, orders: positions.time.length, assetNames: bars.assets };
  printResult(flags.json, { ...summary, verdict, findings, notes }, () => [
    ...renderText(report),
    flags.out ? `Saved ${flags.out}.` : "Add --out positions.csv to keep the orders.",
  ]);
}

/** Returns a forecast or NaN for each row of `bars`, ignoring those of `excludedAssets`. */
function selectForecasts(table: ForecastTable, bars: Panel, excludedAssets: readonly string[]): Float64Array {
  const { time, asset, prediction } = table as { time: Float64Array; asset: string[]; prediction: Float64Array };
  const excludedKeys = new Set(excludedAssets.map(getAssetKey));
  const isKept = (_: unknown, row: number) => !excludedKeys.has(getAssetKey(toAssetName(asset[row])));
  const kept = excludedKeys.size
    ? { time: time.filter(isKept), asset: asset.filter(isKept), prediction: prediction.filter(isKept) }
    : table;
  const forecasts = alignForecasts(bars, kept);
  if (!forecasts.every(Number.isNaN)) return forecasts;
  throw new QuantwasmError("INSUFFICIENT_DATA", "No row has both a prediction and a usable bar.");
}
