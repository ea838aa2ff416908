/** The indices `start` to `end - 1`. */
export interface IndexRange {
  start: number;
  end: number;
}

/** Returns the `partCount + 1` edges that divide a range into equal parts. */
export function divideRange({ start, end }: IndexRange, partCount: number): number[] {
  return Array.from({ length: partCount + 1 }, (_, k) => start + Math.floor((k * (end - start)) / partCount));
}
