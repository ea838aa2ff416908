// Node as a host like those of test/runtimes/hosts.js: a new process that loads the script built for a page.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { writeFiles } from "../../test/support/project.js";

const PROGRAM = `
  const start = performance.now();
  await import(process.argv[1]);
  process.send(performance.now() - start);
  process.on("message", ([name, args]) => process.send(globalThis.jobs[name](...args)));`;

/** The host also has `loadMs`, the time that the script took to load. */
export async function startNodeHost(directory) {
  writeFiles(directory, { "package.json": '{ "type": "module" }' });
  const script = pathToFileURL(join(directory, "dist/main.js")).href;
  const child = spawn(process.execPath, ["--input-type=module", "--eval", PROGRAM, script], {
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const waitForReply = async () => (await once(child, "message", { signal: AbortSignal.timeout(60_000) }))[0];
  const call = (name, ...args) => {
    child.send([name, args]);
    return waitForReply();
  };
  return { loadMs: await waitForReply(), call, close: () => child.kill() };
}
