import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** Runs the command line and returns `{ status, stdout, stderr }`. */
export function runCli(args, options) {
  return spawnSync(process.execPath, [CLI, ...args], { encoding: "utf8", maxBuffer: 2 ** 28, ...options });
}

/** Runs a command with --json, expecting success, and returns what it printed. */
export function runCliJson(args, options) {
  const { status, stdout, stderr } = runCli([...args, "--json"], options);
  if (status !== 0) throw new Error(`quantwasm ${args.join(" ")} failed:\n${stderr}`);
  return JSON.parse(stdout);
}

let root;

/** Creates an empty directory that is removed when the process exits. */
export function createTempDirectory() {
  if (!root) {
    root = mkdtempSync(join(tmpdir(), "quantwasm-"));
    process.on("exit", () => rmSync(root, { recursive: true, force: true }));
  }
  return mkdtempSync(join(root, "case-"));
}
