import { accessSync, constants, existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import { QuantwasmError } from "../../core/errors.js";
import { TABLE_FORMATS } from "../encode.js";
import { isDataName, isOwnOutput } from "../names.js";
import type { Source } from "../source.js";
import { decodeHead, HEAD_BYTES } from "../unpack.js";
import { accessFile, createAccessError } from "./errors.js";
import { type FileEntry, findFiles, getFileId, readRange } from "./read.js";
import { createTemporaryFile, getTableFormat, removeTemporaryFile, resolveTarget } from "./write.js";

/**
 * Validates output paths before any work starts. Inside an input directory, an output may replace only a file that
 * quantwasm wrote, or one that it would not read.
 *
 * @param outputs Paths that end in .html or a table's extension. `{ table: path }` allows only a table's.
 * @param inputs The files and directories that will be read.
 * @throws FILE_ACCESS if an output cannot be written, or is an input or another output under any name or link.
 * UNSUPPORTED_FORMAT for any other extension.
 */
export function checkOutputs(
  outputs: readonly (string | { readonly table?: string } | undefined)[],
  inputs: readonly (string | Source | undefined)[],
): void {
  const inputFiles = inputs.flatMap((input) => {
    if (typeof input !== "object") return input === undefined ? [] : findFiles([input]);
    return findFiles([input.name]).map((file) => ({ ...file, isListed: Boolean(input.webkitRelativePath) }));
  });
  const pathsById = new Map<string, string>();
  for (const output of outputs) {
    const path = typeof output === "object" ? output.table : output;
    if (path === undefined) continue;
    const id = probeOutput(path);
    const input = inputFiles.find((file) => file.id === id && isReadAsData(file));
    if (input) throw createAccessError("write", path, `that would overwrite the input ${input.path}`);
    if (pathsById.has(id)) throw createAccessError("write", path, `it is the same output file as ${pathsById.get(id)}`);
    pathsById.set(id, path);
    if (typeof output === "object") getTableFormat(path);
    else if (!["html", "htm", ...TABLE_FORMATS].includes(extname(path).slice(1).toLowerCase())) {
      const expected = ".json for a model, .html for a report, or .csv, .arrow or .json for a table";
      const message = `Cannot write ${path}: its extension must be ${expected}.`;
      throw new QuantwasmError("UNSUPPORTED_FORMAT", message, { location: path });
    }
  }
}

/** Checks that `path` can be written, by creating a file beside it. Returns an id that all of its names share. */
function probeOutput(path: string): string {
  const { target, mode } = resolveTarget(path);
  const directory = /[/\\]$/.test(path) ? path : dirname(target);
  if (!existsSync(directory)) throw createAccessError("write", path, `there is no directory ${directory}`);
  removeTemporaryFile(createTemporaryFile(path, target));
  return accessFile("write", path, () => {
    if (mode === undefined) return join(realpathSync(directory), basename(target));
    accessSync(target, constants.W_OK);
    return getFileId(statSync(target, { bigint: true }));
  });
}

function isReadAsData({ path, size, isListed }: FileEntry): boolean {
  if (!isListed) return true;
  const readHead = (start: number) => decodeHead(readRange(path, start, Math.min(size, start + HEAD_BYTES)));
  return isDataName(path) && !isOwnOutput(readHead(0), readHead(Math.max(0, size - HEAD_BYTES)));
}
