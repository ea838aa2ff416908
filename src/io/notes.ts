import { formatTruncatedList, pluralize } from "../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../core/limits.js";
import { getBaseName } from "./names.js";

/** Counts skipped files and lines, for the summary of a read. */
export class Notes {
  #filesByReason = new Map<string, string[]>();
  #lineCounts = new Map<string, number>();

  skipFile(name: string, reason: string): void {
    this.#filesByReason.getOrInsert(reason, []).push(getBaseName(name));
  }

  /** `noun` is the singular name of the kind of line, such as "empty row". */
  skipLines(noun: string, count: number): void {
    const total = (this.#lineCounts.get(noun) ?? 0) + count;
    checkLimit(total, INPUT_LIMITS.skippedRows, "The input", `${noun}s`);
    if (total) this.#lineCounts.set(noun, total);
  }

  formatNotes(): string[] {
    return [
      ...[...this.#filesByReason].map(
        ([reason, names]) =>
          `Skipped ${pluralize(names.length, "file")} (${reason}): ${formatTruncatedList(names, 3)}.`,
      ),
      ...[...this.#lineCounts].map(([noun, count]) => `Skipped ${pluralize(count, noun)}.`),
    ];
  }
}
