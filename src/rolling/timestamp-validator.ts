import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { checkLength, type Column, isArrowVector, toFloat64 } from "../data/column.js";

/** A time in any one unit. */
export type Time = number | bigint;

/** Checks that times never decrease. Bigints are measured from the first, since a double cannot resolve nanoseconds. */
export class TimestampValidator {
  latest = -Infinity;
  origin: bigint | undefined = undefined;

  /** Validates `time`, which is element `index` of a column if that is given, and returns it as a double. */
  checkTime(time: Time | undefined, index?: number): number {
    let elapsed = time;
    if (typeof time === "bigint") elapsed = Number(time - (this.origin ?? (this.latest === -Infinity ? time : 0n)));
    else if (typeof time === "number" && this.origin !== undefined) elapsed = time - Number(this.origin);
    if (typeof elapsed === "number" && elapsed >= this.latest && Number.isFinite(elapsed)) return elapsed;
    const argument = index === undefined ? "time" : `times[${index}]`;
    const reason = Number.isFinite(elapsed)
      ? `is ${time}, earlier than the time before it`
      : `must be a finite number or a bigint, not ${formatValue(time)}`;
    throw new QuantwasmError("INVALID_TIME", `${argument} ${reason}.`, { argument });
  }

  /** The same as `checkTime`, and makes `time` the latest. */
  advanceTime(time: Time | undefined, index?: number): number {
    const elapsed = this.checkTime(time, index);
    if (typeof time === "bigint" && this.latest === -Infinity) this.origin = time;
    return (this.latest = elapsed);
  }

  /** Advances through a column of `length` times. If one is invalid, the validator is unchanged. */
  advanceTimes(column: Column, length: number): Float64Array {
    const times = toFloat64(column, "times");
    checkLength(times, length, "times");
    const [first] = column as Iterable<unknown>;
    if (typeof first !== "bigint" && this.origin === undefined && isAscending(times, this.latest)) {
      this.latest = times[length - 1];
      return times;
    }
    const input = (isArrowVector(column) ? Array.from(column) : column) as ArrayLike<Time>;
    const copy = Object.assign(new TimestampValidator(), this);
    const elapsed = new Float64Array(length);
    for (let i = 0; i < length; i++) elapsed[i] = copy.advanceTime(input[i], i);
    Object.assign(this, copy);
    return elapsed;
  }
}

function isAscending(times: Float64Array, minimum: number): boolean {
  for (let i = 1, { length } = times; i < length; i++) if (!(times[i - 1] <= times[i])) return false;
  return times[0] >= minimum && Number.isFinite(times[times.length - 1] - times[0]);
}
