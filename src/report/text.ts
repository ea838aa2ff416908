// Renders a report for a terminal: its sentences, its figures and the tables of its summary sections.
import type { Report, Section } from "./model.js";

/** Aligns the first column to the left and the others to the right. */
export function alignColumns(rows: readonly (readonly string[])[]): string[] {
  const widths = rows[0].map((_, k) => rows.reduce((width, row) => Math.max(width, row[k]?.length ?? 0), 0));
  const padCell = (cell: string, k: number) => (k ? cell.padStart(widths[k]) : cell.padEnd(widths[k]));
  return rows.map((row) => `  ${row.map(padCell).join("  ")}`.trimEnd());
}

export function renderText({ facts, meaning, sections, figures, verdict, notes }: Report): string[] {
  const lines = [
    facts,
    meaning,
    ...sections.flatMap((section) => (section && section.isSummary ? renderSection(section) : [])),
    "",
    ...figures.map(({ label, value, detail }) => `${label}: ${value} (${detail})`),
    verdict,
    ...notes.map((note) => `Note: ${note}`),
  ];
  return lines.map((line) => line.replaceAll("−", "-").replaceAll("\u00a0", " "));
}

function renderSection({ text, blocks }: Section): string[] {
  const tables = blocks.filter((block) => "rows" in block).filter(({ rows }) => rows.length);
  const lines = tables.flatMap(({ headings, rows }) =>
    alignColumns([headings, ...rows.map(({ label, cells }) => [label, ...cells])]),
  );
  return ["", text, ...lines];
}
