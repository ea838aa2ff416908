// Flags for reading input files. The readers validate their values.
import type { Command } from "commander";
import type { FormatOptions, ReadBarsOptions, ReadTableOptions } from "../io/index.js";
import { printNote } from "./output.js";

export type FormatFlags = FormatOptions;
export type BarFlags = ReadBarsOptions;

/** Adds the flags of a command that reads tables. */
export function addFormatFlags(command: Command): Command {
  return command
    .option("--decimal <mark>", 'the decimal mark, "." or ",", when the numbers do not tell')
    .option("--date-order <order>", "dmy or mdy, when dates such as 01/02/2025 do not tell")
    .option("--time-unit <unit>", "what numeric times count: s, ms, us, ns or excel (default: by their size)")
    .option("--encoding <name>", "the encoding of text files (default: utf-8)");
}

/** Adds the flags of a command that reads bars, including the format flags. */
export function addBarFlags(command: Command): Command {
  return addFormatFlags(
    command
      .option("--interval <length>", "read only bars of this length, such as 1m, 4h or 1d")
      .option("--resample <length>", "aggregate the bars to this length, such as 4h, 1d or 1w")
      .option("--time-column <name>", "the column of opening times")
      .option("--symbol-column <name>", "the column of asset names")
      .option("--close-column <name>", "the column of closes"),
  );
}

/** Returns the options for `readTable` and `readTables`, with notes printed to standard error. */
export function getTableOptions(flags: FormatFlags, timeColumn?: ReadTableOptions["timeColumn"]): ReadTableOptions {
  const { decimal, dateOrder, timeUnit, encoding } = flags;
  return { decimal, dateOrder, timeUnit, encoding, timeColumn, onNote: printNote };
}

/** Returns the `timeUnit` option for a model: milliseconds if the reader has already applied --time-unit. */
export const getUnitAfterReading = ({ timeUnit }: FormatFlags) => timeUnit && ("ms" as const);

/** Returns the options for `readBars`. */
export function getBarOptions(flags: BarFlags): ReadBarsOptions {
  const { interval, resample, timeColumn, symbolColumn, closeColumn, decimal, dateOrder, timeUnit, encoding } = flags;
  return { interval, resample, timeColumn, symbolColumn, closeColumn, decimal, dateOrder, timeUnit, encoding };
}
