/** The stable identifier of an error's cause. docs/errors.md lists each code with its details. */
export type ErrorCode =
  // Arguments and options
  | "INVALID_ARGUMENT"
  | "INVALID_OPTION"
  | "UNKNOWN_OPTION"
  | "MISSING_OPTION"
  | "LENGTH_MISMATCH"
  | "INVALID_STATE"
  | "INVALID_EXPRESSION"
  // Columns and values
  | "MISSING_COLUMN"
  | "AMBIGUOUS_COLUMN"
  | "INVALID_VALUE"
  | "AMBIGUOUS_VALUE"
  | "INVALID_TIME"
  | "INSUFFICIENT_DATA"
  // Bars
  | "INVALID_PRICE"
  | "LATE_BAR"
  | "DUPLICATE_BAR"
  | "BAR_GAP"
  | "INTERVAL_MISMATCH"
  | "UNKNOWN_ASSET"
  | "DUPLICATE_ASSET"
  // Files and saved data
  | "FILE_ACCESS"
  | "UNSUPPORTED_FORMAT"
  | "CORRUPT_DATA"
  | "UNSUPPORTED_VERSION"
  | "MODEL_MISMATCH"
  // Execution
  | "LIMIT_EXCEEDED"
  | "OUT_OF_MEMORY"
  | "NUMERICAL_FAILURE"
  | "UNSUPPORTED_RUNTIME"
  | "QUEUE_FAILURE";

/** The values that an error's message names, as plain data. Times are milliseconds since 1970 UTC. */
export type ErrorDetails = Readonly<Record<string, string | number | boolean | undefined | readonly string[]>>;

/** An error caused by the caller's input, options or environment. The library remains usable after it. */
export class QuantwasmError extends Error {
  override name = "QuantwasmError";

  /**
   * @param code Identifies the cause. Unlike `message`, it does not change between releases.
   * @param message Names the cause. An option's name is in backticks, and the user's own text in double quotes.
   * @param details The values that `message` names, such as `asset`, `time`, `option` or `column`.
   * @param options The standard error options, for `cause`.
   */
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details: ErrorDetails = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Prefixes the message of a `QuantwasmError`, keeping its code and details. Any other error is returned unchanged. */
export function addErrorContext(context: string, error: unknown): unknown {
  if (!(error instanceof QuantwasmError)) return error;
  return new QuantwasmError(error.code, `${context} ${error.message}`, error.details, { cause: error });
}

/** An error in a form that keeps its code and details when it is copied to another thread. */
export type CloneableError = { error: Error } & Partial<Pick<QuantwasmError, "code" | "details">>;

export function toCloneableError(error: unknown): CloneableError {
  return error instanceof QuantwasmError
    ? { error, code: error.code, details: error.details }
    : { error: error as Error };
}

export function fromCloneableError({ error, code, details }: CloneableError): Error {
  return code ? new QuantwasmError(code, error.message, details) : error;
}
