// node bench/studies/actions.js [time | bars]
// The default preset's time on 100,000 simulated rows, and its result on tables built from real bars.
import { ActionsModel } from "quantwasm";
import { openFiles } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import { createTradesFromBars } from "../../test/actions/bars-table.js";
import { getRow, computeProfitRatio, simulateTrades } from "../../test/actions/support.js";
import { getDataPath } from "../../test/support/environment.js";
import { measureMedianMs } from "../support/measure.js";

const printRow = (...cells) => console.log(`| ${cells.join(" | ")} |`);

function measureTraining() {
  printRow("Features", "Training, s", "Share of the best profit", "Stream, µs a row", "Model, kB");
  printRow("--:", "--:", "--:", "--:", "--:");
  for (const features of [20, 130]) {
    const market = { features, horizons: 4, noise: 3, missing: 0.02, perDate: 200 };
    const { table } = simulateTrades({ ...market, dates: 500 });
    let model;
    const trainingMs = measureMedianMs(() => (model = ActionsModel.train(table)), { runs: 1, budgetMs: 0 });
    const later = simulateTrades({ ...market, dates: 100, seed: 2 });
    const live = model.stream();
    const row = getRow(later.table, 0);
    const values = model.features.map((name) => row[name]);
    printRow(
      features,
      (trainingMs / 1000).toFixed(1),
      computeProfitRatio(later, model.predict(later.table).action).toFixed(3),
      (1000 * measureMedianMs(() => live.push(values))).toFixed(1),
      Math.round(JSON.stringify(model).length / 1000),
    );
  }
}

async function scoreRealBars() {
  printRow(
    "Bars",
    "Rows",
    "Scored dates",
    "AUC",
    "Taken",
    "Profit (95% interval)",
    "Utility",
    "Everything: profit",
    "Everything: utility",
  );
  printRow("---", ...Array(8).fill("--:"));
  for (const directory of ["2021-spot", "2023-perp", "2026-perp", "2026-klines"]) {
    const table = createTradesFromBars(await readBars(await openFiles(getDataPath("bars", directory))));
    const { rows, scoredDates, auc, taken, profit, profitInterval, utility, takeEverything } =
      ActionsModel.train(table).evaluation;
    const [low, high] = profitInterval.map((end) => end.toFixed(2));
    const rest = [utility, takeEverything.profit, takeEverything.utility].map((value) => value.toFixed(2));
    printRow(
      directory,
      rows,
      scoredDates,
      auc.toFixed(4),
      `${Math.round(100 * taken)}%`,
      `${profit.toFixed(2)} (${low} to ${high})`,
      ...rest,
    );
  }
}

if (process.argv[2] !== "bars") measureTraining();
if (process.argv[2] !== "time") await scoreRealBars();
