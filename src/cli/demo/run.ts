import { checkOutputs } from "../../io/node/index.js";
import { ReturnsModel, simulateMarket } from "../../pipelines/returns/index.js";
import type { TrainFlags } from "../flags.js";
import { runWithProgress } from "../output.js";
import { adapter } from "../returns/run.js";
import { getModelOptions, writeTrainOutput } from "../train.js";

const SIMULATION_NOTE = "A simulated market with gaps and a planted signal. Real markets score far lower.";

export async function runDemo(flags: TrainFlags): Promise<void> {
  checkOutputs([flags.out, flags.report], []);
  const { time, ...closes } = simulateMarket({ momentum: 1, seed: flags.seed });
  const model = await runWithProgress((onProgress) =>
    ReturnsModel.train({ time, ...closes }, { ...getModelOptions(flags), onProgress }),
  );

  const stream = ReturnsModel.fromJSON(JSON.stringify(model)).stream();
  let latestForecasts: Record<string, number> = {};
  for (let step = Math.max(0, time.length - 2 * model.warmup); step < time.length; step++) {
    latestForecasts = stream.push({
      time: time[step],
      close: Object.fromEntries(model.assets.map((name) => [name, closes[name][step]])),
    });
  }
  const forecasts = Object.entries(latestForecasts).filter(([, value]) => !Number.isNaN(value));
  const footer = [
    "",
    "The saved model, reloaded and streamed bar by bar, ends with:",
    `  ${forecasts.map(([name, value]) => `${name} ${value.toPrecision(2)}`).join("  ")}`,
    "",
  ];
  await writeTrainOutput(
    flags,
    model,
    { ...adapter.getTrainOutput(model), header: [SIMULATION_NOTE, ""], footer },
    SIMULATION_NOTE,
  );
}
