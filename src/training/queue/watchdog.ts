// Reports that a run has no server or no worker, and aborts it after a timeout.
import { setTimeout as sleep } from "node:timers/promises";
import { QuantwasmError } from "../../core/errors.js";
import { formatAddress } from "./address.js";
import { ignoreError } from "./connection.js";
import type { Session } from "./executor.js";

export const TICK_MS = 1000;
/** The time that a worker is allowed for starting or reconnecting. */
const GRACE_TICKS = 3;
const POLLS_PER_TICK = 10;

async function hasWorker({ queue, address }: Session): Promise<boolean> {
  // BullMQ lists the workers of every database.
  return (await queue.getWorkers()).some(({ db }) => Number(db ?? address.db) === address.db);
}

function formatNoWorker({ address }: Session): string {
  return `No worker is connected to ${formatAddress(address)}. Start one with "quantwasm worker --queue URL".`;
}

export async function requireWorker(session: Session): Promise<void> {
  for (let poll = 0; poll <= GRACE_TICKS * POLLS_PER_TICK; poll++) {
    if (await hasWorker(session)) return;
    await sleep(TICK_MS / POLLS_PER_TICK);
  }
  throw new QuantwasmError("QUEUE_FAILURE", formatNoWorker(session));
}

/**
 * Aborts `controller` after `patienceSeconds` without a server or a worker, until the returned timer is disposed. It
 * counts ticks instead of elapsed time, because a plan can block this thread for minutes between batches.
 */
export function startWatchdog(session: Session, controller: AbortController): Disposable {
  const { address, patienceSeconds, onNote } = session;
  let isAnswered = true;
  let missedTicks = 0;
  const pollWorkers = async () => {
    isAnswered = false;
    if (await hasWorker(session).catch(ignoreError)) missedTicks = 0;
    isAnswered = true;
  };
  return setInterval(() => {
    const problem = isAnswered
      ? formatNoWorker(session)
      : `The queue's server at ${formatAddress(address)} does not answer.`;
    if (++missedTicks > patienceSeconds) controller.abort(new QuantwasmError("QUEUE_FAILURE", problem));
    else if (missedTicks === GRACE_TICKS + 1) onNote(`${problem} Waiting for up to ${patienceSeconds} s.`);
    if (isAnswered) void pollWorkers();
  }, TICK_MS);
}
