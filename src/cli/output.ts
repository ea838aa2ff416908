// What the command line prints: results on standard output, progress on standard error.
import type { QuantwasmError } from "../core/errors.js";

/** Prints `result` as JSON, or else the lines of `formatLines`. */
export function printResult(json: boolean | undefined, result: object, formatLines: () => string[]): void {
  const translateNotes = (key: string, value: unknown) =>
    key === "notes" && Array.isArray(value) ? value.map(formatForTerminal) : value;
  console.log(json ? JSON.stringify(result, translateNotes) : formatLines().map(formatForTerminal).join("\n"));
}

/** Prints `note` to standard error. */
export function printNote(note: string): void {
  console.error(formatForTerminal(note));
}

export const formatNoteLines = (notes: readonly string[]) => notes.map((note) => `Note: ${note}`);

/** The flag for each library option that the running command sets, by option name. */
export const flagsByOption = new Map<string, string>();

/**
 * Replaces each option in backticks with its flag (`preset: "published"` becomes --preset published), and control
 * characters from users' files with U+FFFD.
 */
export function formatForTerminal(line: string): string {
  return line
    .replace(/`(\w+)(?:: "?([\w.-]+)"?)?`/g, (quoted, option: string, value?: string) => {
      const flag = flagsByOption.get(option);
      return flag === undefined ? quoted : value === undefined ? flag : `${flag} ${value}`;
    })
    .replace(/[^\P{Cc}\n]/gu, "\uFFFD");
}

/** Formats an error's message. A JSON list of `details.expected` in it becomes one quoted shell argument. */
export function formatError({ message, details: { expected } }: QuantwasmError): string {
  if (!Array.isArray(expected)) return formatForTerminal(message);
  const list = expected.map((name) => String(name).replaceAll(",", " ").replaceAll("'", "'\\''")).join(",");
  return formatForTerminal(message.replace(JSON.stringify(expected), () => `'${list}'`));
}

const TERMINAL_INTERVAL_MS = 100;
const LOG_INTERVAL_MS = 5000;

/** Runs `operation` and prints its progress: one line rewritten in place on a terminal, else a line every few seconds. */
export async function runWithProgress<T>(
  operation: (onProgress: (progress: { stage: string; fraction: number }) => void) => T | Promise<T>,
): Promise<T> {
  const { isTTY } = process.stderr;
  const startTime = performance.now();
  let lastUpdateTime = startTime;
  try {
    return await operation(({ stage, fraction }) => {
      const now = performance.now();
      if (now - lastUpdateTime < (isTTY ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS)) return;
      lastUpdateTime = now;
      const line = `${formatForTerminal(stage)}: ${Math.floor(100 * fraction)}% (${Math.round((now - startTime) / 1000)} s)`;
      process.stderr.write(isTTY ? `\r\x1b[K${line}` : `${line}\n`);
    });
  } finally {
    if (isTTY) process.stderr.write("\r\x1b[K");
  }
}
