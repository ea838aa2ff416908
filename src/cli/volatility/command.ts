import { parseNumber, rejectFlagsWithout } from "../flags.js";
import { addBarFlags } from "../input.js";
import type { PipelineCommand } from "../pipeline-command.js";
import { addReportFlag } from "../report.js";

export const volatilityCommand: PipelineCommand = {
  name: "volatility",
  description: "forecast realized volatility from books, trades or bars",
  addInputFlags(command) {
    command
      .option("--book <paths...>", "files or directories of the top one or two levels of the order book")
      .option("--trades <paths...>", "files or directories of trades")
      .option("--bars <paths...>", "files or directories of bars");
    rejectFlagsWithout(addBarFlags(command), "--bars", ["--interval", "--resample", "--close-column"]);
  },
  train: {
    description: "score on folds of whole buckets, then fit on everything",
    columns: "stock_id,time_id,prediction,target",
    models: "trees,network,cnn,linear",
    addFlags: (command) =>
      addReportFlag(command)
        .option("--targets <file>", "stock_id,time_id,target (default: the next bucket's realized volatility)")
        .option(
          "--bucket <length>",
          "a bucket's length, in seconds or as 10m (default: from the data)",
          (text) => Number(text) || text,
        )
        .option("--objective <name>", "unbiased, or rmspe (default: rmspe with --targets or --preset published)")
        .option("--ordered", "each time_id is later than every smaller one")
        .option("--order <file>", 'train and score in time order: a table of time_id, earliest first, or "recover"')
        .option("--rising-stock <name>", "a stock whose price rose, to tell a recovered order from its reverse")
        .option("--folds <n>", "how many folds to score (default: 4)", parseNumber)
        .option("--models-per-kind <n>", "tree models and network runs in the published final model", parseNumber),
  },
  predict: { description: "forecast every stock and bucket", columns: "stock_id,time_id,prediction" },
  loadAdapter: () => import("./run.js"),
};
