import { type Command, InvalidArgumentError } from "commander";
import type { ClustersOptions } from "../../pipelines/clusters/index.js";
import {
  type CommonFlags,
  hideFlags,
  rejectFlagsWithout,
  parseList,
  parseNumber,
  type ReportFlags,
  addCommonFlags,
} from "../flags.js";
import { type BarFlags, addBarFlags } from "../input.js";
import { addReportFlag } from "../report.js";

export interface FillFlags extends CommonFlags, BarFlags, ReportFlags, Omit<ClustersOptions, "prices"> {
  returns: string[];
  labels: string[];
  prices?: string[];
  out?: string;
  links?: string;
}

function parseRenames(text: string): Record<string, string> {
  const pairs = parseList(text).map((pair) => pair.split("=").map((part) => part.trim()));
  if (pairs.some((pair) => pair.length !== 2)) throw new InvalidArgumentError("Write it as cluster=basket,ret=hour_.");
  return Object.fromEntries(pairs);
}

export function addClusters(program: Command): void {
  const fill = program
    .command("clusters")
    .description("impute the returns of clusters of assets from other clusters' returns in the same hour")
    .command("fill")
    .description("estimate every cluster and day that has no label, and validate on held-out clusters")
    .requiredOption("--returns <files...>", "cluster, day (or date), asset and ret_1, ret_2, …; labelled or not")
    .requiredOption("--labels <files...>", "sample_id (or cluster and date) and target")
    .option("--out <file>", "write the estimates as CSV, Arrow or JSON")
    .option("--links <file>", "write each cluster's week, and each asset's id and name")
    .option("--prices <files...>", "bars of an hour or less, to name the assets by")
    .option("--columns <renames>", "other names for the columns, such as cluster=basket,ret=hour_", parseRenames)
    .option("--decimals <n>", "round returns to this many decimal places before matching them", parseNumber)
    .option("--ridge <lambda>", "the regression's ridge penalty (default: 0)", parseNumber)
    .option("--holdout <fraction>", "the fraction of labelled clusters to validate on (default: 0.3)", parseNumber);
  rejectFlagsWithout(fill, "--prices", ["--interval", "--time-column", "--symbol-column", "--close-column"]);
  hideFlags(addCommonFlags(addReportFlag(fill)), ["--threads"]);
  addBarFlags(fill).action(async () => (await import("./run.js")).runFill(fill.opts()));
}
