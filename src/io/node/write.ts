import { existsSync, linkSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { dirname, extname, join } from "node:path";
import { QuantwasmError } from "../../core/errors.js";
import { encodeTable, TABLE_FORMATS, type TableFormat } from "../encode.js";
import type { OutputTable } from "../output.js";
import { accessFile, convertSystemError, createAccessError } from "./errors.js";

/** A path with its text or table. An output whose path is undefined is skipped. */
export type Output = readonly [path: string | undefined, content: string | OutputTable];

interface StagedFile {
  readonly path: string;
  readonly target: string;
  /** The permissions of `target`, if it exists. */
  readonly mode?: number;
  readonly temporaryPath: string;
}

const TERMINATION_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** The temporary files of the writes in progress. */
const temporaryPaths = new Set<string>();

/**
 * Writes a table atomically.
 *
 * @param path Its extension chooses the format: .csv, .tsv, .json, .jsonl, .arrow or .feather.
 * @param table The columns by name.
 * @throws FILE_ACCESS, UNSUPPORTED_FORMAT, INVALID_ARGUMENT or LENGTH_MISMATCH. An existing file is then unchanged.
 */
export function writeTable(path: string, table: OutputTable): Promise<void> {
  return writeFiles([[path ?? "", table]]);
}

/**
 * Writes `text` to `path` atomically, as UTF-8.
 *
 * @throws FILE_ACCESS. An existing file is then unchanged.
 */
export function writeText(path: string, text: string): Promise<void> {
  return writeFiles([[path ?? "", text]]);
}

/**
 * Writes several files as one transaction: each is written to a temporary file, and then all are renamed.
 *
 * @param outputs Pairs of a path and its text or table.
 * @throws The errors of `writeTable`. No file is then changed, and no temporary file is left, as after a signal.
 */
export async function writeFiles(outputs: readonly Output[]): Promise<void> {
  const staged: StagedFile[] = [];
  try {
    for (const [path, content] of outputs) {
      if (path === undefined) continue;
      const { target, mode } = resolveTarget(path);
      const data = typeof content === "string" ? content : encodeTable(content, getTableFormat(path));
      const temporaryPath = createTemporaryFile(path, target, mode);
      staged.push({ path, target, mode, temporaryPath });
      await writeFile(temporaryPath, data, { flag: "r+", flush: true }).catch((error) => {
        throw convertSystemError(error, "write", path);
      });
    }
    commitFiles(staged);
  } finally {
    for (const { temporaryPath } of staged) removeTemporaryFile(temporaryPath);
  }
}

/** Renames the files, synchronously so that no signal handler runs in between. A failure undoes the earlier renames. */
function commitFiles([file, ...rest]: readonly StagedFile[]): void {
  if (!file) return;
  const { path, target, mode, temporaryPath } = file;
  const backupPath = `${temporaryPath}.old`;
  let hasBackup = rest.length > 0;
  try {
    if (hasBackup) linkSync(target, backupPath);
  } catch {
    // `target` is new, or its file system has no hard links.
    hasBackup = false;
  }
  try {
    accessFile("write", path, () => renameSync(temporaryPath, target));
    try {
      commitFiles(rest);
    } catch (error) {
      if (hasBackup) renameSync(backupPath, target);
      else if (mode === undefined) rmSync(target);
      throw error;
    }
  } finally {
    rmSync(backupPath, { force: true });
  }
}

/** Creates an empty file beside `target`, and returns its path. It is hidden, so that it is never read as data. */
export function createTemporaryFile(path: string, target: string, mode?: number): string {
  const temporaryPath = join(dirname(target), `.quantwasm-${crypto.randomUUID()}.tmp`);
  if (!temporaryPaths.size) setCleanupListeners("on");
  temporaryPaths.add(temporaryPath);
  try {
    accessFile("write", path, () => writeFileSync(temporaryPath, "", { flag: "wx", mode }));
  } catch (error) {
    removeTemporaryFile(temporaryPath);
    throw error;
  }
  return temporaryPath;
}

export function removeTemporaryFile(path: string): void {
  if (existsSync(path)) rmSync(path);
  temporaryPaths.delete(path);
  if (!temporaryPaths.size) setCleanupListeners("off");
}

const removeTemporaryFiles = () => temporaryPaths.forEach((path) => removeTemporaryFile(path));

function setCleanupListeners(method: "on" | "off"): void {
  process[method]("exit", removeTemporaryFiles);
  for (const signal of TERMINATION_SIGNALS) process[method](signal, handleSignal);
}

/** Cleans up and raises `signal` again, unless the program has its own listener, which then decides whether to exit. */
function handleSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return;
  removeTemporaryFiles();
  process.kill(process.pid, signal);
}

export function getTableFormat(path: string): TableFormat {
  const format = TABLE_FORMATS.find((name) => `.${name}` === extname(path).toLowerCase());
  if (format) return format;
  const message = `Cannot write a table to ${path}: its extension must be .${TABLE_FORMATS.join(", .")}.`;
  throw new QuantwasmError("UNSUPPORTED_FORMAT", message, { location: path });
}

/** Returns the file that a write to `path` replaces, with its permissions. A symbolic link is followed and kept. */
export function resolveTarget(path: string): { target: string; mode?: number } {
  return accessFile("write", path, () => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return { target: path };
    if (!stats.isFile()) throw createAccessError("write", path, "it is a directory or a device, not a file");
    return { target: realpathSync(path), mode: stats.mode };
  });
}
