import { closeSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { checkLimit, INPUT_LIMITS } from "../../core/limits.js";
import type { Source } from "../source.js";
import { resolveEncoding } from "../text.js";
import { accessFile, createAccessError } from "./errors.js";

export interface FileEntry {
  readonly path: string;
  readonly size: number;
  /** The same for every name and link of one file. */
  readonly id: string;
  /** Whether it was found in a directory, and not named itself. */
  readonly isListed: boolean;
}

export const getFileId = ({ dev, ino }: { dev: bigint; ino: bigint }) => `${dev}:${ino}`;

/**
 * Lists files as sources for the readers. A source holds no file descriptor, so it needs no closing.
 *
 * @param paths Files, and directories to search at any depth. Hidden entries and node_modules are skipped.
 * @returns A source for each distinct file. The files of a directory are in natural order.
 * @throws FILE_ACCESS or LIMIT_EXCEEDED.
 */
export async function openFiles(paths: string | readonly string[]): Promise<Source[]> {
  return findFiles([paths].flat()).map(({ path, size, isListed }) => ({
    name: path,
    size,
    webkitRelativePath: isListed ? path : undefined,
    slice: (start, end) => ({ arrayBuffer: async () => readRange(path, start, Math.min(end, size)).buffer }),
  }));
}

/**
 * Reads a saved model or another small text file.
 *
 * @param path A file in UTF-8, or in UTF-16 with a byte-order mark.
 * @returns Its text, without the byte-order mark.
 * @throws FILE_ACCESS, or LIMIT_EXCEEDED above `INPUT_LIMITS.modelBytes`.
 */
export async function readText(path: string): Promise<string> {
  const stats = accessFile("read", path, () => statSync(path));
  if (!stats.isFile()) throw createAccessError("read", path, "it is not a file");
  checkLimit(stats.size, INPUT_LIMITS.modelBytes, path, "bytes");
  const bytes = readRange(path, 0, stats.size);
  return new TextDecoder(resolveEncoding(String.fromCharCode(...bytes.subarray(0, 2)))).decode(bytes);
}

/** Visits each file and directory once, by its id, so a cycle of symbolic links terminates. */
export function findFiles(paths: readonly string[]): FileEntry[] {
  const files = new Map<string, FileEntry>();
  const directoryIds = new Set<string>();
  const visitPath = (path: string, isListed: boolean) => {
    const stats = accessFile("read", path, () => statSync(path, { bigint: true }));
    const id = getFileId(stats);
    if (stats.isFile()) {
      if (!isListed || !files.has(id)) files.set(id, { path, size: Number(stats.size), id, isListed });
      checkLimit(files.size, INPUT_LIMITS.files, "The input", "files");
    } else if (stats.isDirectory() && !directoryIds.has(id)) {
      directoryIds.add(id);
      const names = accessFile("read", path, () => readdirSync(path)).filter(
        (name) => !/^\.|^node_modules$/.test(name),
      );
      for (const name of sortInNaturalOrder(names)) visitPath(join(path, name), true);
    } else if (!stats.isDirectory() && !isListed) {
      throw createAccessError("read", path, "it is a pipe or a device. Save its contents to a file first");
    }
  };
  for (const path of paths) visitPath(path, false);
  return [...files.values()];
}

/** Sorts part-2 before part-10, independently of the locale. */
function sortInNaturalOrder(names: readonly string[]): string[] {
  const keyed = names.map((name) => [name.replace(/\d+/g, (digits) => digits.padStart(20, "0")), name]);
  return keyed.sort(([a], [b]) => (a < b ? -1 : Number(a > b))).map(([, name]) => name);
}

/** Opens `path`, reads the bytes from `start` to `end`, and closes it. */
export function readRange(path: string, start: number, end: number): Uint8Array<ArrayBuffer> {
  return accessFile("read", path, () => {
    const bytes = new Uint8Array(Math.max(0, end - start));
    const descriptor = openSync(path, "r");
    try {
      for (let offset = 0; offset < bytes.length;) {
        const count = readSync(descriptor, bytes, offset, Math.min(bytes.length - offset, 2 ** 30), start + offset);
        if (!count) throw createAccessError("read", path, "it was truncated while it was being read");
        offset += count;
      }
      return bytes;
    } finally {
      closeSync(descriptor);
    }
  });
}
