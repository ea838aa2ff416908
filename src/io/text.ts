import { checkLimit, INPUT_LIMITS } from "../core/limits.js";
import type { DataFile } from "./unpack.js";

/** Small enough that a chunk's rows are collected in the young generation, which halves the time of parsing. */
export const CHUNK_CHARACTERS = 2 ** 16;

/** Returns the encoding that a byte-order mark in `head` names, or else `encoding`. */
export function resolveEncoding(head: string, encoding = "utf-8"): string {
  return head.startsWith("\xff\xfe") ? "utf-16le" : head.startsWith("\xfe\xff") ? "utf-16be" : encoding;
}

export async function* decodeText(file: DataFile, encoding?: string): AsyncGenerator<string> {
  const decoder = new TextDecoder(resolveEncoding(file.head, encoding));
  for await (const chunk of file.chunks) {
    for (let start = 0; start < chunk.length; start += CHUNK_CHARACTERS) {
      const bytes = chunk.subarray(start, start + CHUNK_CHARACTERS);
      // Streaming mode is several times slower, and UTF-8 that ends in an ASCII byte does not need it.
      yield decoder.decode(bytes, { stream: decoder.encoding !== "utf-8" || bytes.at(-1)! > 127 });
    }
  }
  yield decoder.decode();
}

const normalizeNewlines = (text: string) => (text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text);

/** Yields chunks of whole lines, each ending in "\n", of about `getChunkLength()` characters. */
export async function* groupLines(texts: AsyncIterable<string>, file: string, getChunkLength: () => number) {
  let pending = "";
  let lineLength = 0;
  for await (const text of texts) {
    // A final "\r" may be the first half of "\r\n", so it does not end a line yet.
    const end = text.lastIndexOf("\n") + 1 || text.slice(0, -1).lastIndexOf("\r") + 1;
    lineLength = end ? text.length - end : lineLength + text.length;
    checkLimit(lineLength, INPUT_LIMITS.lineCharacters, file, "characters in one line");
    if (end && pending.length + text.length >= getChunkLength()) {
      yield normalizeNewlines(pending + text.slice(0, end));
      pending = text.slice(end);
    } else {
      pending += text;
    }
  }
  if (pending) yield normalizeNewlines(/[\r\n]$/.test(pending) ? pending : `${pending}\n`);
}

export function countOccurrences(text: string, character: string): number {
  let count = 0;
  for (let index = text.indexOf(character); index >= 0; index = text.indexOf(character, index + 1)) count++;
  return count;
}

export const countLines = (text: string) => countOccurrences(text, "\n");
