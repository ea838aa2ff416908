import { type FileEntry, Reader, ZipReader } from "@zip.js/zip.js/lib/zip-core-custom.js";
import { checkExpansion, type ByteChunks, iterateStream, readBytes, type Source } from "./source.js";

class SourceReader extends Reader<Source> {
  constructor(private readonly source: Source) {
    super(source);
    this.size = source.size;
  }

  override readUint8Array(start: number, length: number) {
    return readBytes(this.source, start, start + length);
  }
}

export async function* iterateZipEntries(source: Source, name: string) {
  const archive = new ZipReader(new SourceReader(source), { useWebWorkers: false, checkCrc32: true });
  const files = (await archive.getEntries()).filter((entry) => !entry.directory);
  // zip.js rejects an entry that exceeds its declared size.
  const declaredBytes = files.reduce((sum, entry) => sum + entry.uncompressedSize, 0);
  checkExpansion(name, source.size, declaredBytes);
  for (const entry of files)
    yield { name: entry.filename, isOnlyEntry: files.length === 1, read: () => readEntry(entry) };
}

async function* readEntry(entry: FileEntry): ByteChunks {
  let abortStream!: (error: unknown) => void;
  const { readable, writable } = new TransformStream({
    start: (controller) => void (abortStream = (error) => controller.error(error)),
  });
  const completion = entry.getData(writable);
  completion.catch(abortStream);
  yield* iterateStream(readable);
  await completion;
}
