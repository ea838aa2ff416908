import { findOptionalColumn } from "../../data/column-names.js";
import { QuantwasmError } from "../../core/errors.js";
import { checkOutputs, openFiles, type Output } from "../../io/node/index.js";
import { readBars, readTable } from "../../io/index.js";
import type { OutputTable } from "../../io/output.js";
import { type ClustersResult, fillClusters } from "../../pipelines/clusters/index.js";
import { CLUSTER_DAYS, type Key } from "../../pipelines/clusters/input.js";
import type { FillFlags } from "./command.js";
import { getBarOptions, getTableOptions, getUnitAfterReading } from "../input.js";
import { buildReport } from "../../report/build.js";
import { renderText } from "../../report/text.js";
import { printResult } from "../output.js";
import { writeOutputs } from "../report.js";

export async function runFill(flags: FillFlags): Promise<void> {
  const { out, preset, ridge, decimals, holdout, seed, columns } = flags;
  checkOutputs(
    [{ table: out }, { table: flags.links }, flags.report],
    [...flags.returns, ...flags.labels, ...(flags.prices ?? [])],
  );
  const options = getTableOptions(flags, (names) => findOptionalColumn(names, columns?.date ?? "date"));
  const returns = await readTable(await openFiles(flags.returns), options);
  const labels = await readTable(await openFiles(flags.labels), options);
  const prices =
    flags.prices && (await readBars(await openFiles(flags.prices), { ...getBarOptions(flags), fields: [] }));
  const timeUnit = getUnitAfterReading(flags);
  const result = fillClusters(returns, labels, { preset, ridge, decimals, holdout, seed, columns, timeUnit, prices });
  const { estimates, links, validation, ...rest } = result;

  if (flags.links && !links) {
    const message = "--links applies only to anonymous clusters, but returns has a date column.";
    throw new QuantwasmError("INVALID_OPTION", message, { option: "links" });
  }
  const linksTable = links ? { ...links, cluster: toKeyColumn(links.cluster), asset: toKeyColumn(links.asset) } : {};
  const outputs: Output[] = [
    [flags.links, linksTable],
    [out, buildEstimatesTable(result)],
  ];
  await writeOutputs(outputs, flags, result, [...flags.returns, ...flags.labels]);
  const summary = {
    ...rest,
    estimated: estimates.rule.length,
    validation: validation && { ...validation, heldOut: undefined },
  };
  printResult(flags.json, summary, () => [...renderText(buildReport(result)), ...(out ? [`Wrote ${out}.`] : [])]);
}

const toKeyColumn = (keys: Key[]) => (keys.every((key) => typeof key === "number") ? keys : keys.map(String));

function buildEstimatesTable({
  dated,
  estimates: { cluster, day, estimate: target, rule, coverage },
}: ClustersResult): OutputTable {
  if (dated) return { cluster: toKeyColumn(cluster), date: { times: day }, target, rule, coverage };
  const ids = day.map((dayIndex, row) => CLUSTER_DAYS * Number(cluster[row]) + dayIndex);
  return { sample_id: ids, target, cluster: toKeyColumn(cluster), day, rule, coverage };
}
