import { Option } from "commander";
import { createChoiceOption, parseList, parseNumber } from "../flags.js";
import { addBarFlags } from "../input.js";
import type { PipelineCommand } from "../pipeline-command.js";
import { addFeeFlag } from "../report.js";

/** Parses a number of bars. A length such as "4h" stays text, which the library validates. */
export const parseDuration = (text: string) => (/\d\s*[a-z]+$/i.test(text) ? text : parseNumber(text));

export const returnsCommand: PipelineCommand = {
  name: "returns",
  description: "forecast each asset's return from its bars",
  addInputFlags: (command) => addBarFlags(command.argument("<bars...>", "files or directories of bars")),
  train: {
    description: "score on walk-forward folds, then fit on everything",
    columns: "time,asset,prediction,target",
    addFlags: (command) =>
      addFeeFlag(command)
        .addOption(
          createChoiceOption("--target <kind>", "the return net of the market (default), or the plain return", [
            "net",
            "raw",
          ]),
        )
        .option(
          "--horizon <length>",
          "the length of the forecast return, in bars or as 4h (default: 15)",
          parseDuration,
        )
        .option("--delay <bars>", "closes from a forecast to the start of its return (default: 1)", parseNumber)
        .option("--features <file>", 'your own features, such as {"rsi": "rsi(close, 14)"}, or alpha158')
        .addOption(new Option("--no-default-features", "use only --features").default(undefined))
        .option("--fields <list>", "the fields that the default features may read (default: all)", parseList)
        .option("--window <bars>", "the longest feature window (default: shrinks to fit the history)", parseNumber)
        .option(
          "--beta-window <bars>",
          "the window of the label's beta (default: --window; published: 3750)",
          parseNumber,
        )
        .option("--log-returns", "forecast log returns instead of simple ones")
        .option("--extra-assets <list>", "assets to train on, but not to score or count in the market", parseList)
        .option("--models-per-kind <n>", "networks and tree models in each published family", parseNumber)
        .option("--refit-every <length>", "start a new scored span after each period, such as 7d", parseDuration)
        .option("--train-window <length>", "fit on only this much of the latest history, such as 180d", parseDuration)
        .option("--recency-halflife <length>", "the age at which a training row has half the weight", parseDuration)
        .option("--folds <n>", "scored spans over the last half (default: 4)", parseNumber)
        .addOption(
          new Option("--boundaries <list>", "the times at which the scored spans start, instead of --folds")
            .argParser(parseList)
            .conflicts("folds"),
        ),
  },
  predict: { description: "forecast every bar, as a live stream would have", columns: "time,asset,prediction" },
  loadAdapter: () => import("./run.js"),
};
