// Starts test servers and workers on loopback. Any that is still running is killed when the process exits.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI, createTempDirectory } from "./cli.js";

export const VALKEY = process.env.QUANTWASM_VALKEY ?? "valkey-server";

const runningProcesses = new Set();
export const stopProcesses = () => Promise.all(Array.from(runningProcesses, (handle) => handle.kill()));
process.on("exit", () => void stopProcesses());

/** Returns an unused loopback port. */
export async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export async function waitUntil(condition, describeCondition, seconds = 30) {
  for (const end = Date.now() + 1000 * seconds; !(await condition()); await sleep(5)) {
    if (Date.now() > end) throw new Error(`Timed out waiting for ${describeCondition()}`);
  }
}

/** Starts a process. `exited` gives its status, and `waitForOutput` waits for output on either stream. */
export function startProcess([command, ...args], env) {
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const handle = {
    pid: child.pid,
    stdout: "",
    stderr: "",
    exited: once(child, "close").then(([status]) => (runningProcesses.delete(handle), status)),
    kill: (signal = "SIGKILL") => (child.kill(signal), handle.exited),
    waitForOutput: (pattern) =>
      waitUntil(
        () => pattern.test(handle.stdout + handle.stderr),
        () => `${pattern} in:\n${handle.stdout}${handle.stderr}`,
      ),
  };
  for (const stream of ["stdout", "stderr"]) child[stream].on("data", (text) => (handle[stream] += text));
  runningProcesses.add(handle);
  return handle;
}

export const startCli = (args, { env, prefix = [] } = {}) =>
  startProcess([...prefix, process.execPath, CLI, ...args], env);

/** `restart` starts it again on the same port and directory. `flags` may be a function of the port. */
export async function startServer(flags = []) {
  const port = await findFreePort();
  const baseFlags = ["--bind", "127.0.0.1", "--port", port, "--dir", createTempDirectory(), "--save", ""];
  const server = {
    port,
    url: `redis://127.0.0.1:${port}`,
    async restartServer() {
      server.process = startProcess([VALKEY, ...baseFlags, ...(typeof flags === "function" ? flags(port) : flags)]);
      await server.process.waitForOutput(/Ready to accept connections/);
    },
  };
  await server.restartServer();
  return server;
}

export async function startWorkerProcess(url, flags = [], options) {
  const worker = startCli(["worker", "--queue", url, "--threads", "1", ...flags], options);
  await worker.waitForOutput(/waiting for tasks/);
  return worker;
}
