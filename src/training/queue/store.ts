// A run's data on the server: one Redis hash of columns and one of fit results. Both expire.
import { createHash } from "node:crypto";
import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import type { Redis } from "ioredis";
import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { allocateArray } from "../../core/limits.js";
import { integerSchema } from "../../core/options.js";

/** Half of the lowest limit on value size that a server can be configured with. */
const CHUNK_BYTES = 2 ** 19;
const MAX_CONCURRENT_CHUNKS = 8;
/** Approximately V8's maximum string length. */
const MAX_TEXT_BYTES = 500_000_000;
const COMPRESSION = { chunkSize: 2 * CHUNK_BYTES, params: { [constants.ZSTD_c_compressionLevel]: 1 } };

export function computeHash(content: string | NodeJS.ArrayBufferView): string {
  return createHash("sha256").update(content).digest("hex").slice(0, 32);
}

/** Named byte strings in one Redis hash, in compressed chunks. The field `name`, written last, has the size and hash. */
export class BlobStore {
  constructor(
    private readonly client: Redis,
    private readonly key: string,
    private readonly expirySeconds: number,
  ) {}

  /** Returns those of `names` that are stored completely. */
  async findStoredNames(names: string[]): Promise<Set<string>> {
    const headers = names.length ? await this.client.hmget(this.key, ...names) : [];
    return new Set(names.filter((_, k) => headers[k] !== null));
  }

  async putBlob(name: string, values: NodeJS.TypedArray, hash = computeHash(values)): Promise<void> {
    const bytes = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
    await forEachChunk(bytes, (chunk, k) => this.setField(`${name}:${k}`, zstdCompressSync(chunk, COMPRESSION)));
    await this.setField(name, `${bytes.length} ${hash}`);
  }

  /** Returns a blob in shared memory. Without `byteLength` it may have any size that fits in a string. */
  async getBlob(name: string, byteLength?: number): Promise<SharedArrayBuffer> {
    const [size, hash] = (await this.client.hget(this.key, name))?.split(" ") ?? [];
    if (size === undefined)
      throw new QuantwasmError("QUEUE_FAILURE", "The run's data has expired, or the server has lost it.");
    const corruptDataError = new QuantwasmError("CORRUPT_DATA", "The run's data on the server is damaged.");
    if (!v.is(byteLength ? v.literal(byteLength) : integerSchema(1, MAX_TEXT_BYTES), Number(size)))
      throw corruptDataError;
    const buffer = allocateArray(SharedArrayBuffer, Number(size));
    const bytes = new Uint8Array(buffer);
    await forEachChunk(bytes, async (chunk, k) => {
      const compressed = await this.client.hgetBuffer(this.key, `${name}:${k}`);
      try {
        chunk.set(zstdDecompressSync(compressed!, { chunkSize: COMPRESSION.chunkSize, maxOutputLength: chunk.length }));
      } catch {
        throw corruptDataError;
      }
    });
    if (computeHash(bytes) !== hash) throw corruptDataError;
    return buffer;
  }

  async hasBlobs(): Promise<boolean> {
    return (await this.client.exists(this.key)) > 0;
  }

  async renewExpiry(): Promise<void> {
    await this.client.expire(this.key, this.expirySeconds);
  }

  async removeAllBlobs(): Promise<void> {
    await this.client.unlink(this.key);
  }

  private async setField(field: string, value: string | Buffer): Promise<void> {
    await Promise.all([this.client.hset(this.key, field, value), this.renewExpiry()]);
  }
}

async function forEachChunk(bytes: Uint8Array, transferChunk: (chunk: Uint8Array, index: number) => Promise<void>) {
  let nextIndex = 0;
  const transferRemainingChunks = async () => {
    for (let k = nextIndex++; k * CHUNK_BYTES < bytes.length; k = nextIndex++) {
      await transferChunk(bytes.subarray(k * CHUNK_BYTES, (k + 1) * CHUNK_BYTES), k);
    }
  };
  await Promise.all(Array.from({ length: MAX_CONCURRENT_CHUNKS }, transferRemainingChunks));
}

/** Creates a run's stores, and names the channel on which workers announce its results. */
export function createRunStores(client: Redis, runId: string, expirySeconds: number) {
  const channel = `quantwasm:${client.options.db}:${runId}`;
  return {
    channel,
    columns: new BlobStore(client, `${channel}:columns`, expirySeconds),
    results: new BlobStore(client, `${channel}:fits`, expirySeconds),
  };
}

/** The name of the blob that holds a result's predictions. */
export const getPredictionsName = (taskId: string) => `${taskId}-predictions`;
