import * as v from "valibot";
import { integerSchema, numberSchema } from "../../core/options.js";
import { TIME_UNITS, type TimeUnit } from "../../data/time.js";
import type { EnsembleOptions, PipelineOptions } from "../../training/options.js";

/** A day number, a Unix time, ISO 8601 text or a `Date`. */
export type DateValue = number | bigint | string | Date;

export interface ActionsModelOptions extends EnsembleOptions {
  /** Day numbers, calendar dates or timestamps. Default: `date`, or another standard name for a time. */
  dateColumn?: string;
  /** The size of each trade. Default: `weight`, or 1 for every row if there is none. */
  weightColumn?: string;
  /** The scored return, then any at other horizons. Default: `resp` and `resp_*`, or one column such as `return`. */
  returnColumns?: readonly string[];
  /** Default: every `feature_*` column. Required if there is none. */
  featureColumns?: readonly string[];
  /** The unit of a numeric date column. Default: inferred from its magnitude. */
  timeUnit?: TimeUnit;
  /** Fill a missing feature from the previous row, as the published preset does, or leave it missing (the default). */
  fill?: "forward" | "none";
  /** The number of scored spans of dates. Default 3, or 5 when published. */
  folds?: number;
  /** The number of later dates that the longest return spans. Default: the overlap measured in the returns. */
  horizon?: number;
  /** The dates between training and scoring. Default: `horizon`, or the preset's minimum if that is larger. */
  gap?: number;
  /** Use only later dates; the published trees still learn from all. Default: none, or day number 85 when published. */
  after?: DateValue;
  /** Dates that the trees do not learn from. */
  skipDates?: readonly DateValue[];
  /** The probability from which a trade is taken. Default: chosen on held-out dates, or 0.51 when published. */
  threshold?: number;
  /** The number of seeds for each network and tree model. Default 1, or 3 when published. */
  modelsPerKind?: number;
  /** The number of final folds whose networks the published preset keeps. Default 2. */
  networkFolds?: number;
}

export const probabilitySchema = /* @__PURE__ */ numberSchema("from 0 to 1", (value) => value >= 0 && value <= 1);

export function createActionsOptionEntries() {
  const names = v.optional(v.pipe(v.array(v.string()), v.nonEmpty("at least one name")));
  const date = v.union([numberSchema(), v.bigint(), v.string(), v.date()], "a day number or a date");
  return {
    dateColumn: v.optional(v.string()),
    weightColumn: v.optional(v.string()),
    returnColumns: names,
    featureColumns: names,
    timeUnit: v.optional(v.picklist(TIME_UNITS)),
    fill: v.optional(v.picklist(["forward", "none"])),
    folds: v.optional(integerSchema(1, 100)),
    horizon: v.optional(integerSchema(0)),
    gap: v.optional(integerSchema(0)),
    after: v.optional(date),
    skipDates: v.optional(v.array(date)),
    threshold: v.optional(probabilitySchema),
    modelsPerKind: v.optional(integerSchema(1, 100)),
    networkFolds: v.optional(integerSchema(1, 100)),
  };
}

export type ResolvedActionsOptions = PipelineOptions<typeof createActionsOptionEntries>;
