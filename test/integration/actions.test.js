// Trade actions on a table built from real bars. No profit is asserted: the result is whatever the market gave.
import { ActionsModel } from "quantwasm";
import { openFiles } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { createTradesFromBars } from "../actions/bars-table.js";
import { getRow } from "../actions/support.js";
import { assertClose, assertSameBits } from "../support/assert.js";
import { getDataPath } from "../support/environment.js";

const table = createTradesFromBars(await readBars(await openFiles(getDataPath("bars", "2026-klines"))));

for (const options of [
  {},
  { preset: "published", gap: 1, folds: 2, modelsPerKind: 1, members: { network: { epochs: 1 } } },
]) {
  test(`the ${options.preset ?? "default"} preset shows no look ahead on real bars, and streams the batch's bits`, () => {
    const model = ActionsModel.train(table, options);
    const { auc, scoredRows, profit, takeEverything, verdict } = model.evaluation;
    console.log(
      `AUC ${auc.toFixed(4)}, profit ${profit.toFixed(2)}, everything ${takeEverything.profit.toFixed(2)}. ${verdict}`,
    );
    assert.ok(scoredRows > 5000);
    assertClose(auc, 0.5, { absolute: 0.06 });
    const live = ActionsModel.fromJSON(JSON.stringify(model)).stream();
    const streamed = Array.from({ length: 500 }, (_, row) => live.push(getRow(table, row)).probability);
    assertSameBits(streamed, model.predict(table).probability.subarray(0, 500));
  });
}

test.run();
