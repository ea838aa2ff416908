import { addAbortListener, once } from "node:events";
import { createRequire } from "node:module";
import type { Redis } from "ioredis";
import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { functionSchema } from "../../core/options.js";
import { type Address, formatAddress, redactError } from "./address.js";

/** The BullMQ queue that all runs and workers share. */
export const QUEUE_NAME = "quantwasm";
/** The ACL rules that a coordinator's or a worker's user needs. */
const REQUIRED_PERMISSIONS = "~bull:quantwasm:* ~quantwasm:* &quantwasm:* +@all -@dangerous +info +client|list";
const CONNECT_TIMEOUT_MS = 5000;
const RECONNECT_DELAY_MS = 500;

export interface NoteOption {
  /** Receives status messages. */
  onNote?: (note: string) => void;
}

export const noteSchema = v.optional(functionSchema<(note: string) => void>(), () => () => {});

/** Loads the optional peer dependencies. They are CommonJS, which `require` loads in half the time of `import`. */
export function loadPeers(): { bullmq: typeof import("bullmq"); ioredis: typeof import("ioredis") } {
  try {
    // `import.meta` is empty in a CommonJS bundle. This case is separate because Next.js bundles the peers only if
    // `require` is exactly `createRequire(import.meta.url)`.
    if (!import.meta.url) {
      const [bullmq, ioredis] = ["bullmq", "ioredis"].map(createRequire(__filename));
      return { bullmq, ioredis };
    }
    const require = createRequire(import.meta.url);
    return { bullmq: require("bullmq"), ioredis: require("ioredis") };
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw cause;
    const message = "A queue needs two more packages. Install them with: npm install bullmq ioredis";
    throw new QuantwasmError("UNSUPPORTED_RUNTIME", message, {}, { cause });
  }
}

/** Returns a client that has logged in and has the permissions that BullMQ needs. It reconnects after any outage. */
export async function connectClient(address: Address): Promise<Redis> {
  const { Redis } = loadPeers().ioredis;
  const client = new Redis({
    ...address,
    maxRetriesPerRequest: null,
    retryStrategy: () => RECONNECT_DELAY_MS,
    disconnectTimeout: 0,
    // Its INFO command would only print a warning if it is denied.
    enableReadyCheck: false,
  }).on("error", ignoreError);
  const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
  try {
    await once(client, "ready", { signal });
    // A BullMQ worker retries a denied command without a delay, so its first commands are tried here.
    const probes = [
      client.info("server"),
      client.eval("return 0", 1, `bull:${QUEUE_NAME}:meta`),
      client.exists(`${QUEUE_NAME}:`),
    ];
    await raceSignal(Promise.all(probes), signal);
    return client;
  } catch (error) {
    client.disconnect();
    throw createServerError(signal.aborted ? new Error("it does not answer") : error, address);
  }
}

export function createServerError(error: unknown, address: Address): QuantwasmError {
  const reason = redactError(error, address);
  const remedy = /NOPERM|ACL/.test(reason) ? ` Its user needs these permissions: ${REQUIRED_PERMISSIONS}` : "";
  return new QuantwasmError(
    "QUEUE_FAILURE",
    `Cannot use the queue's server at ${formatAddress(address)}: ${reason}.${remedy}`,
  );
}

/** Rejects when `signal` aborts, since a command to a server that is down never settles. */
export async function raceSignal<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  const { promise: aborted, reject } = Promise.withResolvers<never>();
  using _listener = addAbortListener(signal, () => reject(signal.reason));
  return await Promise.race([promise, aborted]);
}

/** The listener for errors that a client recovers from by itself, and would otherwise print. */
export function ignoreError(): void {}
