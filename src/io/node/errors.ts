import { getSystemErrorMap } from "node:util";
import { QuantwasmError } from "../../core/errors.js";

type Operation = "read" | "write";

/** Creates a FILE_ACCESS error such as "Cannot read a.csv: no such file or directory." */
export function createAccessError(operation: Operation, path: string, reason: string, cause?: unknown) {
  return new QuantwasmError("FILE_ACCESS", `Cannot ${operation} ${path}: ${reason}.`, { location: path }, { cause });
}

/** Converts a system error to FILE_ACCESS, and returns any other `error` unchanged. */
export function convertSystemError(error: unknown, operation: Operation, path: string): unknown {
  const reason = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1];
  return reason ? createAccessError(operation, path, reason, error) : error;
}

/** Validates `path` and runs `action`, converting its system errors. */
export function accessFile<T>(operation: Operation, path: string, action: () => T): T {
  if (typeof path !== "string" || !path || path.includes("\0")) {
    const message = `Cannot ${operation} ${JSON.stringify(path)}: it is not a path.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "path" });
  }
  try {
    return action();
  } catch (error) {
    throw convertSystemError(error, operation, path);
  }
}
