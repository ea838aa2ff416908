// The structured results of the data-quality step, and their text.
import { formatTruncatedList, pluralize } from "../../core/format.js";
import { formatTime } from "../time.js";

/** docs/data-quality.md defines each kind. */
export type FindingKind =
  "shifted-asset" | "stale-asset" | "bad-tick" | "split" | "price-jump" | "frozen-price" | "long-absence";

/** One fault in the bars. */
export interface Finding {
  kind: FindingKind;
  asset: string;
  /** The open time of the first affected bar, in milliseconds since 1970 UTC. */
  time: number;
  /** For "shifted-asset": the number of bars by which its times are late. Negative if they are early. */
  lag?: number;
  /** For "bad-tick", "split" and "price-jump": the close divided by the previous close. */
  ratio?: number;
}

const DESCRIPTIONS: Record<FindingKind, string> = {
  "shifted-asset": "Assets whose times are shifted against the other assets'",
  "stale-asset": "Assets whose closes are stale or filled forward",
  "bad-tick": "Bad ticks, replaced",
  split: "Splits or redenominations, adjusted",
  "price-jump": "Extreme price jumps, kept but applied up to 3 bars late",
  "frozen-price": "Runs of repeated closes, treated as absent bars",
  "long-absence": "Assets that resumed after a long absence",
};

function formatFinding({ asset, time, lag, ratio }: Finding): string {
  if (lag) return `${asset} (${pluralize(Math.abs(lag), "bar")} ${lag > 0 ? "late" : "early"})`;
  return `${asset} at ${formatTime(time)}${ratio ? ` (close × ${Number(ratio.toPrecision(3))})` : ""}`;
}

/** Returns one sentence for each kind in `findings`, with its first assets and times. */
export function describeFindings(findings: readonly Finding[]): string[] {
  return Array.from(
    Map.groupBy(findings, ({ kind }) => kind),
    ([kind, group]) => `${DESCRIPTIONS[kind]}: ${formatTruncatedList(group.map(formatFinding))}.`,
  );
}
