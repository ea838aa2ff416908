// node bench/studies/actions-overlap.js [models]
// How often 100 seeds of overlapping trades on simulated random walks get the verdict "made a profit".
import { ActionsModel } from "quantwasm";
import { simulateOverlappingTrades } from "../../test/actions/support.js";

const SEED_COUNT = 100;
const SCENARIOS = [
  { dates: 60, hold: 20, assets: 20 },
  { dates: 60, hold: 5, assets: 20 },
  { dates: 120, hold: 1, assets: 10 },
  { dates: 120, hold: 3, assets: 10 },
  { dates: 250, hold: 10, assets: 10, isLongShort: true },
  { dates: 250, hold: 60, assets: 5 },
  { dates: 1000, hold: 20, assets: 1 },
  { dates: 250, hold: 5, assets: 10, drift: 1.5 },
];

const models = process.argv[2]?.split(",");
for (const scenario of SCENARIOS) {
  const [measured, given] = [undefined, scenario.hold].map((horizon) => {
    const counts = { profits: 0, tooFewDates: 0 };
    for (let seed = 1; seed <= SEED_COUNT; seed++) {
      try {
        const { evaluation } = ActionsModel.train(simulateOverlappingTrades({ ...scenario, seed }), {
          horizon,
          models,
        });
        counts.profits += evaluation.verdict.includes("made a profit");
      } catch (error) {
        if (error.code !== "INSUFFICIENT_DATA") throw error;
        counts.tooFewDates++;
      }
    }
    return counts;
  });
  console.log(JSON.stringify({ ...scenario, measured, given }));
}
