// Option schemas and their error messages. As in valibot, a function that returns a schema is named by a noun.
import { closestMatch } from "leven";
import * as v from "valibot";
import { QuantwasmError } from "./errors.js";
import { formatValue } from "./format.js";

/** `Options` in which exactly one of the `Alternatives` is set. */
export type RequireOne<Options, Alternatives extends keyof Options> = Options &
  {
    [Name in Alternatives]: Required<Pick<Options, Name>> & { [Other in Exclude<Alternatives, Name>]?: undefined };
  }[Alternatives];

/** An integer from `min` to `max`, inclusive. */
export function integerSchema(min: number, max = Number.MAX_SAFE_INTEGER) {
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  return v.custom<number>(
    (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
    `an integer ${range}`,
  );
}

/** A finite number that satisfies `predicate`. `requirement` completes the message "It must be …". */
export function numberSchema(requirement = "a finite number", predicate: (value: number) => boolean = () => true) {
  return v.custom<number>((value) => Number.isFinite(value) && predicate(value as number), requirement);
}

export const positiveSchema = /* @__PURE__ */ numberSchema("a positive number", (value) => value > 0);
export const nonNegativeSchema = /* @__PURE__ */ numberSchema("zero or a positive number", (value) => value >= 0);
export const fractionSchema = /* @__PURE__ */ numberSchema("above 0 and at most 1", (value) => value > 0 && value <= 1);
export const belowOneSchema = /* @__PURE__ */ numberSchema("at least 0 and below 1", (x) => x >= 0 && x < 1);
export const threadCountSchema = /* @__PURE__ */ integerSchema(1, 256);
export const seedSchema = /* @__PURE__ */ integerSchema(0, 2 ** 32 - 1);

export function functionSchema<Callback>() {
  return v.custom<Callback>((value) => typeof value === "function", "a function");
}

/** Returns a sentence that suggests the closest of `candidates` by edit distance, or lists them if none is close. */
export function formatSuggestion(input: string, candidates: readonly string[]): string {
  const closest = closestMatch(input, candidates, { maxDistance: Math.max(2, input.length >> 1) });
  return closest ? `Did you mean "${closest}"?` : `The choices are: ${candidates.join(", ")}.`;
}

/** Validates a call's options and applies their defaults. `callerName` prefixes the error message. */
export function parseOptions<Schema extends v.StrictObjectSchema<v.ObjectEntries, undefined>>(
  schema: Schema,
  options: unknown,
  callerName: string,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, options ?? {}, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const option = v.getDotPath(issue);
  if (option === null) {
    const message = `${callerName} takes its options as an object, not ${formatValue(options)}.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "options" });
  }
  // A misspelled key also makes the correct key missing, so it is reported first.
  const knownKeys = Object.keys(schema.entries);
  const unknownKey = Object.keys(options ?? {}).find((key) => !knownKeys.includes(key));
  if (unknownKey !== undefined) {
    const message = `${callerName} has no option "${unknownKey}". ${formatSuggestion(unknownKey, knownKeys)}`;
    throw new QuantwasmError("UNKNOWN_OPTION", message, { option: unknownKey });
  }
  const missingOrInvalid = issue.input === undefined ? "MISSING_OPTION" : "INVALID_OPTION";
  const code = issue.expected === "never" ? "UNKNOWN_OPTION" : missingOrInvalid;
  throw new QuantwasmError(code, `${callerName}: ${formatIssue(issue, `\`${option}\``)}.`, { option });
}

/** Formats a validation issue as a clause with the field's path, the requirement and the actual value. */
export function formatIssue(issue: v.BaseIssue<unknown>, path = v.getDotPath(issue) ?? "it"): string {
  if (issue.expected === "never") return `${path} is not a known field`;
  if (issue.input === undefined) return `${path} is missing`;
  const expected = issue.expected?.replace(/^\((.*)\)$/, "$1").replaceAll(" | ", " or ");
  const requirement = issue.message.startsWith("Invalid") ? (expected ?? issue.type) : issue.message;
  return `${path} must be ${requirement}, not ${formatValue(issue.input)}`;
}
