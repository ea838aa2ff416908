// The table reader, for comparison with Node.
import { readTable } from "quantwasm/io";

/** Returns the columns of a file with each value as text, which JSON carries exactly. */
export async function readColumns(name, bytes) {
  const table = await readTable(new File([Uint8Array.from(bytes)], name));
  return Object.entries(table).map(([column, values]) => [column, Array.from(values, String)]);
}
