import { runBacktest } from "quantwasm";
import * as assert from "uvu/assert";
import { createRandomOrders, PANEL_NAMES, readPanel } from "../portfolio/vectorbt.js";
import { VECTORBT_PYTHON } from "../support/environment.js";
import { getRepositoryPath } from "../support/project.js";
import { startPython } from "../support/python.js";
import { test } from "../support/uvu.js";

test("the equity after fees is vectorbt's to 1e-9 at every bar of the real panels", async () => {
  using python = startPython(getRepositoryPath("bench/peers/backtest.py"), process.env, VECTORBT_PYTHON);
  for (const [delay, name] of PANEL_NAMES.entries()) {
    const panel = await readPanel(name);
    const { positions, request } = createRandomOrders(panel, 0.1);
    const expected = (await python.sendRequest({ ...request, fee: 0.0005, delay })).equity;
    const { equity, costs } = runBacktest(panel, positions, { fee: 0.0005, delay });
    assert.is(equity.length, expected.length);
    assert.ok(costs.fee > 0.01, `${name}: fees of ${costs.fee}`);
    const maxError = equity.reduce((max, value, step) => Math.max(max, Math.abs(value / expected[step] - 1)), 0);
    assert.ok(maxError < 1e-9, `${name}: a relative error of ${maxError}`);
  }
});

test.run();
