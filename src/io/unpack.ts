// Expands the sources to data files: other files are skipped, and gzip and zip archives are opened.
import { QuantwasmError } from "../core/errors.js";
import { checkLimit, INPUT_LIMITS } from "../core/limits.js";
import { isIgnoredFile, isDataName, isOwnOutput } from "./names.js";
import type { Notes } from "./notes.js";
import { type ByteChunks, checkExpansion, iterateStream, readBytes, type Source, wrapDecodeErrors } from "./source.js";

/** How far reading has come. One object is shared by all the files of an input. */
export interface ReadProgress {
  /** The fraction of the current file's bytes that has been read, or 1 if that is unknown. */
  fileFraction: number;
  /** The fraction of the sources that has been opened, by count or by size, whichever is larger. */
  inputFraction: number;
  /** The number of rows that has been read from all files. */
  rowCount: number;
}

export interface DataFile {
  readonly name: string;
  /** Whether it was found in a directory or an archive, and not named itself. */
  readonly isListed: boolean;
  /** Its first `HEAD_BYTES` bytes, as Latin-1. */
  readonly head: string;
  /** Whether it is a model or forecasts that quantwasm wrote. */
  readonly isOwnOutput?: boolean;
  /** Its bytes, which can be iterated once. */
  readonly chunks: ByteChunks;
  /** Set unless the file is inside an archive. */
  readonly source?: Source;
  readonly progress: ReadProgress;
}

export const HEAD_BYTES = 1024;
const CHUNK_BYTES = 2 ** 20;
/** Small, since a chunk may expand a thousandfold before `checkExpansion` sees it. */
const COMPRESSED_CHUNK_BYTES = 2 ** 15;

export const decodeHead = (bytes: Uint8Array) => String.fromCharCode(...bytes.subarray(0, HEAD_BYTES));

/** `getSkipReason` returns the reason to skip a file by its name, or undefined to read it. */
export async function* iterateDataFiles(
  sources: Source | Iterable<Source>,
  notes: Notes,
  getSkipReason?: (name: string) => string | undefined,
): AsyncGenerator<DataFile> {
  let fileCount = 0;
  const acceptFile = (name: string, isListed: boolean) => {
    checkLimit(++fileCount, INPUT_LIMITS.files, "The input", "files");
    const reason = isIgnoredFile(name) || (isListed && !isDataName(name)) ? "not data" : getSkipReason?.(name);
    if (reason) notes.skipFile(name, reason);
    return !reason;
  };
  const accepted = listSources(sources).filter(({ name, webkitRelativePath: path }) =>
    acceptFile(path || name, !!path),
  );
  const totalBytes = accepted.reduce((sum, source) => sum + source.size, 0);
  const progress = { fileFraction: 1, inputFraction: 0, rowCount: 0 };
  let openedBytes = 0;
  for (const [index, source] of accepted.entries()) {
    const name = source.webkitRelativePath || source.name;
    const file = { name, isListed: Boolean(source.webkitRelativePath), progress };
    if (/\.(xls[xmb]?|ods|numbers)$/i.test(name)) {
      throw new QuantwasmError("UNSUPPORTED_FORMAT", `${name} is a workbook. Save it as CSV.`, { location: name });
    }
    openedBytes += source.size;
    progress.inputFraction = Math.max((index + 1) / accepted.length, openedBytes / totalBytes || 0);
    progress.fileFraction = 1;
    const head = decodeHead(await readBytes(source, 0, HEAD_BYTES));
    if (head.startsWith("\x1f\x8b")) {
      yield* openCompressedFile(file, wrapDecodeErrors(name, "gzip", readGzip(source, name, progress)));
    } else if (head.startsWith("PK\x03\x04")) {
      const { iterateZipEntries } = await import("./zip.js");
      for await (const entry of wrapDecodeErrors(name, "zip", iterateZipEntries(source, name))) {
        const member = { name: `${name}/${entry.name}`, isListed: file.isListed || !entry.isOnlyEntry, progress };
        if (!acceptFile(member.name, member.isListed)) continue;
        yield* openCompressedFile(member, wrapDecodeErrors(name, "zip", entry.read()));
      }
    } else {
      const tail = decodeHead(await readBytes(source, source.size - HEAD_BYTES, source.size));
      const chunks = readChunks(source, CHUNK_BYTES, progress);
      yield { ...file, head, isOwnOutput: isOwnOutput(head, tail), chunks, source };
    }
  }
}

function listSources(sources: Source | Iterable<Source>): Source[] {
  const list = (Symbol.iterator in Object(sources) ? [...(sources as Source[])] : [sources]) as Partial<Source>[];
  if (list.every((source) => typeof source?.name === "string" && source.size! >= 0 && source.slice)) {
    return list as Source[];
  }
  const message = 'sources must be Files, or what openFiles from "quantwasm/files" returns for paths.';
  throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "sources" });
}

/** Yields one file, and cancels `stream` when the consumer has finished with it. */
async function* openCompressedFile(
  file: Omit<DataFile, "head" | "chunks">,
  stream: AsyncGenerator<Uint8Array<ArrayBuffer>>,
) {
  try {
    const firstChunk = (await stream.next()).value ?? new Uint8Array(0);
    yield { ...file, head: decodeHead(firstChunk), chunks: prependItem(firstChunk, stream) };
  } finally {
    await stream.return(undefined);
  }
}

export async function* prependItem<T>(item: T, rest: AsyncIterable<T>): AsyncGenerator<T> {
  yield item;
  yield* rest;
}

async function* readChunks(source: Source, chunkBytes: number, progress: ReadProgress) {
  for (let start = 0; start < source.size; start += chunkBytes) {
    progress.fileFraction = Math.min(1, (start + chunkBytes) / source.size);
    yield await readBytes(source, start, start + chunkBytes);
  }
}

async function* readGzip(source: Source, name: string, progress: ReadProgress): ByteChunks {
  const { createGunzipStream } = await import("#codecs");
  const chunks = readChunks(source, COMPRESSED_CHUNK_BYTES, progress);
  // Chromium has no ReadableStream.from.
  const compressed = new ReadableStream<Uint8Array<ArrayBuffer>>({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
  let byteCount = 0;
  for await (const chunk of iterateStream(compressed.pipeThrough(createGunzipStream()))) {
    checkExpansion(name, progress.fileFraction * source.size, (byteCount += chunk.length));
    yield chunk;
  }
}
