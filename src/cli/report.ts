// The --report and --fee flags.
import { basename, resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { pluralize } from "../core/format.js";
import type { Output } from "../io/node/index.js";
import { DEFAULT_FEE, MAX_COST } from "../portfolio/costs.js";
import type { Reportable } from "../report/index.js";
import type { Report } from "../report/model.js";
import { rejectFlagsWithout, type ReportFlags } from "./flags.js";
import { printNote } from "./output.js";

const MAX_NAMED_INPUTS = 3;
const UNIT_DIVISORS: Record<string, number> = { "": 1, "%": 100, bp: 10_000, bps: 10_000 };

export function addReportFlag(command: Command): Command {
  return command.option("--report <report.html>", "where to write the scores and charts, as one page", parseHtmlPath);
}

/** For a command whose report trades its forecasts. It includes --report. */
export function addFeeFlag(command: Command): Command {
  const description = "the report's fee on each purchase and sale: 5bp (default), 0.05% or 0.0005";
  return rejectFlagsWithout(addReportFlag(command).option("--fee <rate>", description, parseCost), "--report", [
    "--fee",
  ]);
}

/**
 * Writes `outputs` and any report in one transaction.
 * @param result The model or result to report on, or a function that builds it.
 * @param source The input paths, or a sentence about the data.
 */
export async function writeOutputs(
  outputs: Output[],
  flags: ReportFlags,
  result: Reportable | (() => Report),
  source: string | string[],
) {
  const { report, fee = DEFAULT_FEE } = flags;
  const { writeFiles } = await import("../io/node/index.js");
  if (!report) return writeFiles(outputs);
  const [{ buildReport }, { renderPage }] = await Promise.all([
    import("../report/build.js"),
    import("../report/page.js"),
  ]);
  const content = typeof result === "function" ? result() : buildReport(result, fee);
  const html = renderPage(content, typeof source === "string" ? source : formatInputNames(source));
  await writeFiles([...outputs, [report, html]]);
  printNote(`Wrote ${report}.`);
}

/** Reports are shared with others, so they omit the directories of `paths`. */
function formatInputNames(paths: readonly string[]): string {
  const names = paths.slice(0, MAX_NAMED_INPUTS).map((path) => basename(resolve(path)));
  const others = paths.length - names.length;
  return `From ${names.join(", ")}${others ? ` and ${pluralize(others, "other")}` : ""}.`;
}

function parseHtmlPath(path: string): string {
  if (!/\.html?$/i.test(path)) throw new InvalidArgumentError("It must end in .html.");
  return path;
}

export function parseCost(text: string): number {
  const [, amount, unit = ""] = /^([\d.e-]+) ?(%|bps?)?$/.exec(text.trim().toLowerCase()) ?? [];
  const cost = Number(amount) / UNIT_DIVISORS[unit];
  if (cost >= 0 && cost <= MAX_COST) return cost;
  throw new InvalidArgumentError(`Write it as 5bp, 0.05% or 0.0005, from 0 to ${100 * MAX_COST}%.`);
}
