// npm run bench                    every suite in bench/, rewriting docs/benchmarks.md
// npm run bench -- NAME [--write]  the named suites; the long ones in bench/scale/ run only by name
//
// A suite is a module that exports `title`, `method` and, by default, an async generator of rows:
// { work, ours, peers: { name: ms }, floor, goal, note }, with times in milliseconds. If it also exports `rounds`, it
// runs that many times over, and every side keeps its minimum time.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { parseArgs } from "node:util";
import { repeatRounds } from "./support/measure.js";
import { HEADER, formatRow, writeSection } from "./support/page.js";

const { values, positionals } = parseArgs({ options: { write: { type: "boolean" } }, allowPositionals: true });
const listScripts = (directory) =>
  readdirSync(new URL(`./${directory}`, import.meta.url))
    .filter((file) => file.endsWith(".js") && file !== "run.js")
    .map((file) => directory + file.slice(0, -3));
const knownNames = [...listScripts(""), ...listScripts("scale/")];
const unknownName = positionals.find((name) => !knownNames.includes(name));

if (unknownName) {
  console.error(`There is no benchmark "${unknownName}". The choices are: ${knownNames.join(", ")}.`);
  process.exit(1);
} else if (positionals.length === 1) {
  const [name] = positionals;
  const suite = await import(`./${name}.js`);
  const lines = [];
  console.log(`\n## ${suite.title}\n\n${HEADER}`);
  for await (const row of repeatRounds(suite.default, suite.rounds)) {
    lines.push(formatRow(row));
    console.log(lines.at(-1));
  }
  if (values.write && lines.length) await writeSection(name, suite, lines);
} else {
  // One process for each suite, so that no suite inherits another's heap or compiled code.
  const flags = values.write || !positionals.length ? ["--write"] : [];
  for (const name of positionals.length ? positionals : listScripts("")) {
    const { status } = spawnSync(process.execPath, [process.argv[1], name, ...flags], { stdio: "inherit" });
    if (status !== 0) process.exitCode = 1;
  }
}
