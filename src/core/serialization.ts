// The versioned JSON envelope of every saved model and stream state.
import * as v from "valibot";
import { QuantwasmError } from "./errors.js";
import { formatValue } from "./format.js";
import { formatIssue } from "./options.js";

/** Plain JSON with a kind, a format version and a checksum that detects edits and truncation. */
export type Serialized<Body = object> = { format: "quantwasm"; kind: string; version: number; checksum: number } & Body;

/** Converts the body of one format version to the next. `schema` validates the older body first. */
export interface Migration {
  readonly schema: v.GenericSchema;
  readonly migrate: (body: never) => object;
}

/** A kind of saved data. `migrations[k]` converts version k + 1 to k + 2, so the current version is their count plus 1. */
export interface SerialFormat {
  readonly kind: string;
  readonly migrations?: readonly Migration[];
}

/** Creates a migration whose input type is inferred from `schema`. */
export function defineMigration<Schema extends v.GenericSchema>(
  schema: Schema,
  migrate: (body: v.InferOutput<Schema>) => object,
): Migration {
  return { schema, migrate };
}

/** Wraps `body` in the envelope of the format's current version. */
export function serialize<Body extends object>({ kind, migrations = [] }: SerialFormat, body: Body): Serialized<Body> {
  return { format: "quantwasm", kind, version: migrations.length + 1, checksum: computeChecksum(body), ...body };
}

/**
 * Validates saved JSON (parsed, or as text), migrates it to the current version and returns its body. A checksum can
 * be forged, so `schema` or the caller must still validate every size and index that reaches a kernel.
 */
export function deserialize<Schema extends v.GenericSchema>(
  saved: unknown,
  { kind, migrations = [] }: SerialFormat,
  schema: Schema,
): v.InferOutput<Schema> {
  const parsed = typeof saved === "string" ? parseJson(saved, `The saved ${kind}`) : saved;
  const { format, kind: actualKind, version, checksum, ...storedBody } = Object(parsed) as Serialized;
  if (format !== "quantwasm") {
    throw new QuantwasmError("UNSUPPORTED_FORMAT", `The input is not a ${kind} saved by quantwasm.`, { kind });
  }
  if (actualKind !== kind) {
    const message = `Expected a saved ${kind}, but the input is of kind ${formatValue(actualKind)}.`;
    throw new QuantwasmError("UNSUPPORTED_FORMAT", message, { kind });
  }
  if (!Number.isInteger(version) || version < 1) {
    throw createCorruptDataError(kind, `its format version is ${formatValue(version)}`);
  }
  const maxVersion = migrations.length + 1;
  if (version > maxVersion) {
    const message = `The ${kind} has format version ${version}, and this quantwasm reads up to ${maxVersion}. Upgrade quantwasm.`;
    throw new QuantwasmError("UNSUPPORTED_VERSION", message, { kind, version, maxVersion });
  }
  let body: unknown = storedBody;
  for (const migration of migrations.slice(version - 1)) {
    body = migration.migrate(deserializeField(body, kind, undefined, migration.schema) as never);
  }
  const output = deserializeField(body, kind, undefined, schema);
  if (checksum !== computeChecksum(storedBody)) {
    throw createCorruptDataError(kind, "its checksum does not match, so it was edited after saving");
  }
  return output;
}

/** Validates one field of a body, when its schema depends on the other fields. */
export function deserializeField<Schema extends v.GenericSchema>(
  value: unknown,
  kind: string,
  fieldName: string | undefined,
  schema: Schema,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  throw createCorruptDataError(kind, (fieldName ? `in its ${fieldName}, ` : "") + formatIssue(result.issues[0]));
}

export function createCorruptDataError(kind: string, reason: string): QuantwasmError {
  return new QuantwasmError("CORRUPT_DATA", `The saved ${kind} is damaged: ${reason}.`, { kind });
}

export function parseJson(text: string, sourceName: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    const reason = (cause as Error).message.replace(/\s+/g, " ");
    throw new QuantwasmError("CORRUPT_DATA", `${sourceName} is truncated or is not JSON (${reason}).`, {}, { cause });
  }
}

/** A number in JSON. NaN, the infinities and -0 are strings. */
export type SerializedNumber = number | "NaN" | "Infinity" | "-Infinity" | "-0";

export function serializeNumbers(values: ArrayLike<number>): SerializedNumber[] {
  return Array.from(values, (value) => {
    if (Object.is(value, -0)) return "-0";
    return Number.isFinite(value) ? value : (String(value) as SerializedNumber);
  });
}

const isSerializedNumber = (value: unknown) =>
  typeof value === "number" || value === "NaN" || value === "Infinity" || value === "-Infinity" || value === "-0";

/** The schema that inverts `serializeNumbers`, bit for bit. */
export function numberArraySchema() {
  return v.pipe(
    v.custom<SerializedNumber[]>(
      (value) => Array.isArray(value) && value.every(isSerializedNumber),
      "a list of numbers",
    ),
    v.transform((values) => new Float64Array(values.map(Number))),
  );
}

/** Encodes single-precision values as base64 of their little-endian bytes. */
export function encodeFloat32Base64(values: Float32Array): string {
  return new Uint8Array(values.buffer, values.byteOffset, values.byteLength).toBase64();
}

/** Decodes the `count` values of the field `fieldName` in a saved `kind`. */
export function decodeFloat32Base64(base64: string, count: number, kind: string, fieldName: string): Float32Array {
  let bytes;
  try {
    bytes = Uint8Array.fromBase64(base64);
  } catch {
    throw createCorruptDataError(kind, `${fieldName} is not base64`);
  }
  if (bytes.length === 4 * count) return new Float32Array(bytes.buffer, 0, count);
  throw createCorruptDataError(kind, `${fieldName} holds ${bytes.length / 4} values, expected ${count}`);
}

const MAX_DEPTH = 32;
const floatBits = /* @__PURE__ */ new DataView(/* @__PURE__ */ new ArrayBuffer(8));

/**
 * A 32-bit hash of a JSON value. It hashes values instead of text and sums the hashes of an object's fields, so it is
 * unchanged by a store that reorders keys or reformats numbers, such as PostgreSQL's jsonb.
 */
export function computeChecksum(value: unknown, depth = 0): number {
  let hash = 0x811c9dc5;
  if (typeof value === "number") {
    floatBits.setFloat64(0, value + 0);
    hash = mixHash(mixHash(hash, floatBits.getInt32(0)), floatBits.getInt32(4));
  } else if (typeof value !== "object" || value === null) {
    const text = String(value);
    for (let i = 0; i < text.length; i++) hash = mixHash(hash, text.charCodeAt(i));
  } else if (depth > MAX_DEPTH) {
    const message = `Saved data may be nested at most ${MAX_DEPTH} levels deep.`;
    throw new QuantwasmError("LIMIT_EXCEEDED", message, { limit: MAX_DEPTH });
  } else if (Array.isArray(value)) {
    for (const item of value) hash = mixHash(hash, computeChecksum(item, depth + 1));
  } else {
    for (const [key, item] of Object.entries(value)) {
      if (item !== undefined) hash = (hash + mixHash(computeChecksum(key), computeChecksum(item, depth + 1))) | 0;
    }
  }
  return hash >>> 0;
}

/** Combines a 32-bit word into a hash. */
export function mixHash(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}
