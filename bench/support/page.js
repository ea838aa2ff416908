// Benchmark rows as Markdown, and their section of docs/benchmarks.md.
import { readFileSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";
import { format, resolveConfig } from "prettier";

const PAGE = fileURLToPath(new URL("../../docs/benchmarks.md", import.meta.url));

export const HEADER = "| Work | Ours | Peers | Ratio | Floor | Goal | Note |\n|---|--:|---|--:|--:|--:|---|";

const formatSignificant = (value) => String(Number(value.toPrecision(3)));
export const formatRatio = (ratio) => (ratio === undefined ? "" : `${formatSignificant(ratio)}×`);

export function formatDuration(ms) {
  if (ms >= 1000) return `${formatSignificant(ms / 1000)} s`;
  if (ms >= 1) return `${formatSignificant(ms)} ms`;
  return ms >= 1e-3 ? `${formatSignificant(ms * 1e3)} µs` : `${formatSignificant(ms * 1e6)} ns`;
}

/** Returns a note with the relative error of each of `results` against `reference`, in the Euclidean norm. */
export function formatErrors(reference, results) {
  const computeError = (values) =>
    Math.hypot(...Array.from(reference, (value, i) => values[i] - value)) / Math.hypot(...reference);
  const errors = Object.entries(results).map(([name, values]) => `${name} ${computeError(values).toExponential(0)}`);
  return `Error: ${errors.join("; ").replaceAll("0e+0", "0")}`;
}

export function formatRow({ work, ours, peers = {}, floor, goal, note = "" }) {
  const timed = Object.entries(peers).filter(([, ms]) => ms !== undefined);
  const ratio = timed.length ? Math.min(...timed.map(([, ms]) => ms)) / ours : undefined;
  const flag = ratio < floor ? " **under floor**" : ratio < 1 ? " **slower**" : "";
  const listed = timed.map(([name, ms]) => `${name} ${formatDuration(ms)}`).join("; ");
  return `| ${[work, formatDuration(ours), listed, formatRatio(ratio) + flag, formatRatio(floor), formatRatio(goal), note].join(" | ")} |`;
}

export async function writeSection(name, { title, method, rounds }, lines) {
  const open = `<!-- ${name} -->`;
  const close = `<!-- /${name} -->`;
  const machine = `${cpus()[0].model}, ${cpus().length} cores, Node ${process.versions.node}`;
  const repeated = rounds ? ` Each time is the minimum of ${rounds} rounds.` : "";
  const section = [open, `## ${title}`, `\`npm run bench -- ${name}\` on ${machine}. ${method}${repeated}`];
  section.push([HEADER, ...lines].join("\n"), close);
  const page = readFileSync(PAGE, "utf8");
  const [before, after] = page.includes(open) ? [page.split(open)[0], page.split(close)[1]] : [`${page}\n`, "\n"];
  const options = { ...(await resolveConfig(PAGE)), filepath: PAGE };
  writeFileSync(PAGE, await format(before + section.join("\n\n") + after, options));
}
