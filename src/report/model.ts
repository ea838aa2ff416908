// A report's content, as plain data of bounded size. html.ts and text.ts render it.

export interface Report {
  /** The pipeline's name. */
  title: string;
  /** The size of the data, in a line. */
  facts: string;
  /** One sentence with the score, its interval and the baseline. */
  headline: string;
  /** The conclusion from the score. */
  verdict: string;
  status: Status;
  /** What was forecast. */
  meaning: string;
  figures: { label: string; value: string; detail: string; status?: Status }[];
  /** A section that does not apply is false or undefined. */
  sections: (Section | false | undefined)[];
  notes: readonly string[];
}

export type Status = "good" | "unclear" | "bad";

export interface Section {
  title: string;
  /** Explains the section's blocks. */
  text: string;
  /** Whether it takes the page's whole width. */
  wide?: boolean;
  /** Whether the text renderer prints its tables too. */
  isSummary?: boolean;
  blocks: (Table | Plot)[];
  footnote?: string;
}

/** The meaning of a mark or a series, which selects its color. */
export type ColorRole = "model" | "baseline" | "net" | "loss" | "faint";

/** Labelled rows of figures. With marks, each row also has a track on a shared axis: bars, intervals or a timeline. */
export interface Table {
  /** The heading of the labels, then those of the cells. */
  headings: string[];
  rows: TableRow[];
  /** The values at the track's ends. By default it includes zero and every mark. */
  domain?: [number, number];
  /** The labels of those ends. */
  axis?: [string, string];
  legend?: Partial<Record<ColorRole, string>>;
}

export interface TableRow {
  label: string;
  cells: string[];
  marks?: Mark[];
}

/** A span of the track or, without `to`, a tick across it. */
export interface Mark {
  role: ColorRole;
  from: number;
  to?: number;
}

/** Series over one ascending axis. A value that is not finite leaves a gap. */
export interface Plot {
  x: Axis;
  /** Follows each value, such as "%". */
  unit?: string;
  /** Whether the vertical axis includes zero. */
  fromZero?: boolean;
  series: Series[];
}

export interface Axis {
  label: string;
  values: number[];
  /** Follows each value. Without a unit or `time`, the ticks are integers. */
  unit?: string;
  /** Whether the values are milliseconds since 1970 UTC. */
  time?: boolean;
}

export interface Series {
  name: string;
  role: ColorRole;
  values: number[];
  /** Default "line". */
  shape?: "line" | "columns" | "dots";
}
