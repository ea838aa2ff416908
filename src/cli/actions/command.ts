import { createChoiceOption, parseList, parseNumber } from "../flags.js";
import { addFormatFlags } from "../input.js";
import type { PipelineCommand } from "../pipeline-command.js";
import { addReportFlag } from "../report.js";

export const actionsCommand: PipelineCommand = {
  name: "actions",
  description: "take or pass each trade on offer",
  addInputFlags: (command) =>
    addFormatFlags(
      command.argument(
        "<table...>",
        "files or directories with a row for each trade: a date, features, and to train, returns",
      ),
    ),
  train: {
    description: "score on purged folds of dates, then fit the model to keep",
    columns: "row,probability,action,date,weight,return",
    addFlags: (command) =>
      addReportFlag(command)
        .option("--date-column <name>", "day numbers, dates or timestamps (default: date)")
        .option("--weight-column <name>", "the size of each trade (default: weight, or else 1)")
        .option("--return-columns <list>", "the scored return, then other horizons (default: resp,resp_*)", parseList)
        .option("--feature-columns <list>", "the inputs, all known before the trade (default: feature_*)", parseList)
        .addOption(
          createChoiceOption("--fill <how>", "fill missing features (default: none; published: forward)", [
            "forward",
            "none",
          ]),
        )
        .option("--folds <n>", "scored spans of dates (default: 3; published: 5)", parseNumber)
        .option("--horizon <dates>", "later dates that the longest return spans (default: measured)", parseNumber)
        .option("--gap <dates>", "dates between training and scoring (default: at least the horizon)", parseNumber)
        .option("--after <date>", "use only later dates (published: day number 85)")
        .option("--skip-dates <list>", "dates that the trees do not learn from", parseList)
        .option("--threshold <p>", "take a trade from this probability (default: chosen; published: 0.51)", parseNumber)
        .option("--models-per-kind <n>", "seeds averaged for each member (default: 1; published: 3)", parseNumber)
        .option(
          "--network-folds <n>",
          "last folds whose networks the published preset keeps (default: 2)",
          parseNumber,
        ),
  },
  predict: { description: "decide on every row, as a live stream would have", columns: "row,probability,action" },
  loadAdapter: () => import("./run.js"),
};
