// Node servers that were bundled with no setting for this package, and that run where none of its files exist.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { suite } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertSameModel, assertSameNumbers } from "../runtimes/agreement.js";
import { createHttpHost } from "../runtimes/hosts.js";
import * as jobs from "../runtimes/jobs/server.js";
import { createTempDirectory } from "../support/cli.js";
import { createTempProject, getRepositoryPath, NESTED_NPM_ENVIRONMENT, writeFiles } from "../support/project.js";
import { findFreePort, startProcess, startServer } from "../support/queue.js";

const JOBS_DIRECTORY = "test/runtimes/jobs";
const QUEUE_PEERS = ["bullmq", "ioredis"];
/** Installed by the test instead of as development dependencies, because they take 360 MB. */
const NEXT_PACKAGES = ["next@^16.5.3", "react@^19.3.1", "react-dom@^19.3.1"];

const ROUTE = `import * as jobs from "./server.js";
  export async function POST(request) {
    const [name, args] = await request.json();
    return Promise.try(jobs[name], ...args).then(Response.json, (error) => new Response(error.stack, { status: 500 }));
  }`;

const HTTP_SERVER = `import { createServer } from "node:http";
  import { json } from "node:stream/consumers";
  import { POST } from "./route.js";
  createServer(async (request, response) => {
    const result = await POST({ json: () => json(request) });
    response.writeHead(result.status).end(await result.text());
  }).listen(process.env.PORT, process.env.HOSTNAME, () => console.log("Ready"));`;

/** Returns the path of a server that esbuild wrote as one file. */
async function buildWithEsbuild(format, outputName) {
  const directory = createTempProject(JOBS_DIRECTORY, { "route.js": ROUTE, "main.js": HTTP_SERVER });
  const outputDirectory = createTempDirectory();
  const outfile = join(outputDirectory, outputName);
  const options = { absWorkingDir: directory, entryPoints: ["main.js"], bundle: true, minify: format === "esm" };
  const { warnings } = await build({ ...options, platform: "node", format, outfile });
  assert.equal(warnings, []);
  rmSync(directory, { recursive: true });
  mkdirSync(join(outputDirectory, "node_modules"));
  for (const name of QUEUE_PEERS)
    symlinkSync(getRepositoryPath("node_modules", name), join(outputDirectory, "node_modules", name));
  return outfile;
}

/** Returns the path of Next.js's standalone server, which has only the files that its build traced, as on Vercel. */
function buildWithNext() {
  const directory = createTempDirectory();
  const env = { ...NESTED_NPM_ENVIRONMENT, NEXT_TELEMETRY_DISABLED: "1" };
  const runCommand = (cwd, command, ...args) => execFileSync(command, args, { cwd, env, stdio: "pipe" }).toString();
  runCommand(getRepositoryPath(), "npm", "pack", "--ignore-scripts", "--pack-destination", directory);
  const packages = [`./${readdirSync(directory)[0]}`, ...NEXT_PACKAGES, ...QUEUE_PEERS];
  cpSync(getRepositoryPath(JOBS_DIRECTORY), join(directory, "app"), {
    recursive: true,
    filter: (path) => !path.endsWith("page.js"),
  });
  writeFiles(directory, {
    "package.json": '{ "private": true }',
    "next.config.mjs": 'export default { output: "standalone" };',
    "app/route.js": ROUTE,
  });
  runCommand(
    directory,
    "npm",
    "install",
    "--prefer-offline",
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
    ...packages,
  );
  const log = runCommand(directory, "sh", "-c", "node_modules/.bin/next build 2>&1");
  assert.not.match(log, /warning/i, log);
  const outputDirectory = createTempDirectory();
  cpSync(join(directory, ".next/standalone"), outputDirectory, { recursive: true, verbatimSymlinks: true });
  rmSync(directory, { recursive: true });
  return join(outputDirectory, "server.js");
}

for (const [title, buildServer] of Object.entries({
  "esbuild's CommonJS output": () => buildWithEsbuild("cjs", "server.cjs"),
  "esbuild's minified ES module output": () => buildWithEsbuild("esm", "server.mjs"),
  "Next.js's default runtime": buildWithNext,
})) {
  const test = suite(`a server in ${title}`);
  let server, host;

  test.before(async () => {
    const command = [process.execPath, await buildServer()];
    const port = await findFreePort();
    server = startProcess(command, { PORT: port, HOSTNAME: "127.0.0.1" });
    await server.waitForOutput(/Ready/);
    host = createHttpHost(`http://127.0.0.1:${port}/`);
  });
  test.after(() => server?.kill());

  test("saved models give Node's forecasts, bit for bit", () => assertSameNumbers(host));

  test("trainAsync gives Node's model, on two threads", async () => {
    for (const kind of jobs.KINDS) assertSameModel(await host.call("trainAsync", kind, { threads: 2 }), kind);
  });

  test("train starts its kernel threads, and they exit without an error", async () => {
    const { saved, exitCodes } = await host.call("trainOnKernelThreads");
    assertSameModel(saved, "booster");
    assert.equal(exitCodes, [0, 0]);
  });

  test("a search on threads and a queue give Node's models", async () => {
    assert.ok((await host.call("searchWindows")) === (await jobs.searchWindows()), "the search's model");
    const { url, process: valkey } = await startServer();
    try {
      assert.ok((await host.call("trainOnQueue", url)) === (await jobs.trainOnQueue(url)), "the queue's model");
    } finally {
      await valkey.kill();
    }
  });

  test("the readers give Node's tables", async () => {
    const fixtures = getRepositoryPath("test/fixtures/files");
    const paths = readdirSync(fixtures).flatMap((name) => (/^bomb|\.py$/.test(name) ? [] : join(fixtures, name)));
    const directory = createTempDirectory();
    writeFiles(directory, { "table.csv": "date,x\n14/03/2025,1.5\n" });
    for (const path of [...paths, join(directory, "table.csv")])
      assert.equal(await host.call("readColumnsFromPath", path), await jobs.readColumnsFromPath(path), path);
  });

  test("no earlier test printed a warning", () => assert.is(server.stderr, ""));

  test.run();
}
