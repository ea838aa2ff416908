// Real workerd, on loopback, run from a project's wrangler file.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { getRepositoryPath } from "./project.js";

export const { default: WORKERD, version: WORKERD_VERSION } = createRequire(import.meta.url)("workerd");

/** Makes workerd bundle with the project's esbuild, and restart an isolate that exceeds Cloudflare's 128 MB. */
export const WORKERD_ENVIRONMENT = {
  PATH: process.env.PATH,
  WORKERD_ESBUILD: getRepositoryPath("node_modules/.bin/esbuild"),
  WORKERD_ISOLATE_MEMORY_MB: "128",
};

/** Returns `{ url, stop }`. `stop` sends SIGKILL to simulate a crash; the storage remains in `directory`. */
export async function startWorkerd(directory, environment = {}) {
  const child = spawn(WORKERD, ["serve", ".", "--socket-addr", "http=127.0.0.1:0", "--control-fd", "3"], {
    cwd: directory,
    env: { ...WORKERD_ENVIRONMENT, ...environment },
    stdio: ["ignore", "ignore", "inherit", "pipe"],
  });
  const killChild = () => child.kill("SIGKILL");
  process.once("exit", killChild);
  const exited = once(child, "exit").then(() => process.off("exit", killChild));
  for await (const line of createInterface(child.stdio[3])) {
    const { event, port } = JSON.parse(line);
    if (event === "listen") return { url: `http://127.0.0.1:${port}/`, stop: () => (killChild(), exited) };
  }
  throw new Error("workerd did not start.");
}
