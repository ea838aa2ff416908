// Both ways of installing, from a repository that holds the files of this checkout and nothing built.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { publint } from "publint";
import { formatMessage } from "publint/utils";
import { simulateMarket } from "quantwasm";
import { writeTable } from "quantwasm/files";
import { suite } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { createTempDirectory } from "../support/cli.js";
import { mapColumns, toCandles } from "../returns/support.js";
import { getRepositoryPath, NESTED_NPM_ENVIRONMENT, writeFiles } from "../support/project.js";

const HEAVY_DEPENDENCIES = [
  "apache-arrow",
  "hyparquet",
  "hyparquet-compressors",
  "@zip.js",
  "luxon",
  "bullmq",
  "ioredis",
];
const { version } = JSON.parse(readFileSync(getRepositoryPath("package.json"), "utf8"));

function runCommand(cwd, command, ...args) {
  const { status, stdout, stderr } = spawnSync(command, args, { cwd, env: NESTED_NPM_ENVIRONMENT, encoding: "utf8" });
  assert.is(status, 0, `${command} ${args.join(" ")}:\n${stdout}${stderr}`);
  return stdout.trim();
}

function copyCheckout() {
  const directory = createTempDirectory();
  const listed = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: getRepositoryPath(),
    encoding: "utf8",
  });
  for (const file of listed.split("\0")) {
    if (file && existsSync(getRepositoryPath(file))) cpSync(getRepositoryPath(file), join(directory, file));
  }
  return directory;
}

function packTarball() {
  const directory = createTempDirectory();
  runCommand(getRepositoryPath(), "npm", "pack", "--pack-destination", directory);
  return join(directory, readdirSync(directory)[0]);
}

function createGitUrl() {
  const directory = copyCheckout();
  runCommand(directory, "git", "init");
  runCommand(directory, "git", "add", "--all");
  runCommand(
    directory,
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.invalid",
    "commit",
    "--message",
    "Copy",
  );
  return `git+${pathToFileURL(directory)}`;
}

const PROGRAM = `
  const market = q.simulateMarket({ assets: 2, bars: 1000 });
  q.ReturnsModel.trainAsync(market, { threads: 2 }).then((model) => {
    console.log(q.ema([2, 4], { alpha: 0.5 }).join(), model.assets.join(), typeof io.readBars, typeof files.openFiles);
  });`;

const TYPED_PROGRAM = `
  import { Booster, ema, ReturnsModel, simulateMarket } from "quantwasm";
  import { useWorkers } from "quantwasm/browser";
  import { openFiles } from "quantwasm/files";
  import { readBars } from "quantwasm/io";

  export * from "quantwasm/report";
  export const average: Float64Array = ema([1, 2], { span: 2 });
  export const score: number = ReturnsModel.train(simulateMarket()).evaluation.correlation;
  export const later = async (): Promise<ReturnsModel> => ReturnsModel.trainAsync(await readBars(await openFiles(["bars"])));
  useWorkers();
  // @ts-expect-error
  Booster.train([[1]], [1], { leafs: 3 });`;

for (const [title, createSource] of Object.entries({ "npm pack's tarball": packTarball, "a git URL": createGitUrl })) {
  const test = suite(`an install from ${title}`);
  const directory = createTempDirectory();
  const runQuantwasm = (...args) => runCommand(directory, "node_modules/.bin/quantwasm", ...args);

  test.before(() => {
    writeFiles(directory, { "package.json": '{ "private": true }' });
    runCommand(directory, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", createSource());
  });

  test("import and require work", () => {
    const entries = Object.entries({ q: "quantwasm", io: "quantwasm/io", files: "quantwasm/files" });
    writeFiles(directory, {
      "main.mjs": entries.map(([name, path]) => `import * as ${name} from "${path}";`).join("") + PROGRAM,
      "main.cjs": entries.map(([name, path]) => `const ${name} = require("${path}");`).join("") + PROGRAM,
    });
    for (const file of ["main.mjs", "main.cjs"]) {
      assert.is(runCommand(directory, process.execPath, file), "2,3 SIM1,SIM2 function function");
    }
  });

  test("the types check, as Node and as a bundler resolve them", () => {
    writeFiles(directory, { "main.mts": TYPED_PROGRAM, "main.cts": TYPED_PROGRAM });
    const tsc = [getRepositoryPath("node_modules/.bin/tsc"), "--noEmit", "--strict", "--target", "es2022"];
    runCommand(directory, ...tsc, "--module", "nodenext", "main.mts", "main.cts");
    runCommand(directory, ...tsc, "--module", "preserve", "main.mts");
  });

  test("the README's TypeScript program compiles, and goes from a directory of bars to live positions", () => {
    const [, program] = /^```ts\n([^]*?)^```/m.exec(readFileSync(getRepositoryPath("README.md"), "utf8"));
    assert.ok(program.split("\n").length <= 30);
    // The power makes the simulated moves large enough to cover the fee.
    const market = simulateMarket({ assets: 3, bars: 1300, interval: 3_600_000, gaps: false, signal: 0.9 });
    const candles = toCandles(
      mapColumns(market, (column, name) =>
        name === "time" ? column : column.map((close) => (close / column[0]) ** 10),
      ),
    );
    mkdirSync(join(directory, "data"));
    const liveBars = Array.from({ length: 100 }, (_, k) => mapColumns(candles, (list) => list[1200 + k]));
    writeFiles(directory, {
      "readme.mts": program,
      "live.mjs": `import { updatePositions } from "./readme.mts";
        console.log(JSON.stringify(${JSON.stringify(liveBars)}.map(updatePositions).at(-1)));`,
      ...Object.fromEntries(
        Object.entries(candles).map(([name, list]) => [
          `data/${name}.csv`,
          ["time,open,high,low,close,volume", ...list.slice(0, 1200)].join("\n"),
        ]),
      ),
    });
    const tsc = getRepositoryPath("node_modules/.bin/tsc");
    runCommand(directory, tsc, "--noEmit", "--strict", "--target", "es2022", "--module", "nodenext", "readme.mts");
    const [summary, weights] = runCommand(directory, process.execPath, "live.mjs").split("\n");
    assert.match(summary, /better than chance/);
    assert.ok(Object.values(JSON.parse(weights)).some((weight) => weight !== 0));
  });

  test("publint reports no message", async () => {
    const { messages, pkg } = await publint({ pkgDir: join(directory, "node_modules/quantwasm"), pack: false });
    assert.equal(
      messages.map((message) => formatMessage(message, pkg)),
      [],
    );
  });

  test("the command trains on a CSV file, with the heavy dependencies removed", async () => {
    for (const name of HEAVY_DEPENDENCIES)
      rmSync(join(directory, "node_modules", name), { recursive: true, force: true });
    const { time, ...closes } = simulateMarket({ assets: 2, bars: 1000 });
    await writeTable(join(directory, "bars.csv"), { time: { times: time }, ...closes });
    assert.is(runQuantwasm("--version"), version);
    const { scoredRows } = JSON.parse(runQuantwasm("returns", "train", "bars.csv", "--out", "model.json", "--json"));
    assert.ok(scoredRows > 500);
  });

  test.run();
}
