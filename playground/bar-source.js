// The first card: a simulated market, or the user's files, which are read and checked as soon as they are selected.
import { QuantwasmError, simulateMarket } from "quantwasm";
import { formatCount, formatTruncatedList, pluralize } from "../dist/core/format.js";
import { formatInterval } from "../dist/data/interval.js";
import { cleanBars } from "../dist/data/quality/index.js";
import { formatTimestamp } from "../dist/report/format.js";
import { readFiles } from "./files.js";
import { getFieldLabel, page, showError, showText } from "./page.js";

const DROP_PROMPT = page.chosen.textContent;
const MAX_LISTED_NAMES = 12;
const readingInputs = Array.from(page.reading.querySelectorAll("input"));
const { elements } = page.setup;

const listFileNames = (files) => files.map(({ name }) => name);
const listReadingOptions = () =>
  readingInputs.flatMap(({ name, value }) => (value.trim() ? [[name, value.trim()]] : []));
const formatReadingOptions = () =>
  listReadingOptions()
    .map(([name, value]) => `${getFieldLabel(name)}: ${value}`)
    .join("; ");

export class BarSource {
  #files = [];
  /** The latest read of `#files`: its `controller`, its `promise` and, once that settles, `bars` or `hasFailed`. */
  #read;
  #onChange;

  /** `onChange` is called when `getSchema` may return another result. */
  constructor(onChange) {
    this.#onChange = onChange;
    page.reading.onchange = () => {
      showText(page.cleared);
      this.#startRead();
    };
  }

  get #isSimulated() {
    return elements.source.value === "simulated";
  }

  /** Replaces the files. The reading options are cleared unless they were typed for these files or before any. */
  selectFiles(files) {
    const hasOtherNames = this.#files.length && `${listFileNames(files)}` !== `${listFileNames(this.#files)}`;
    const clearedOptions = hasOtherNames && formatReadingOptions();
    if (clearedOptions) for (const input of readingInputs) input.value = "";
    showText(page.cleared, clearedOptions ? `Cleared the options of the previous files (${clearedOptions}).` : "");
    this.#files = files;
    elements.source.value = "files";
    this.#startRead();
  }

  /** Shows the selected source only. Hidden fields are also disabled, because an invalid one would block submission. */
  render() {
    page.simulated.hidden = page.simulated.disabled = !this.#isSimulated;
    page.selection.hidden = this.#isSimulated;
    page.chosen.textContent = this.#isSimulated || !this.#files.length ? DROP_PROMPT : this.#describeFiles();
    showText(page["reading-options"], formatReadingOptions());
  }

  /** Returns the `fields`, `assets` and `interval` that features are checked against, or undefined if none are read. */
  getSchema() {
    if (!this.#isSimulated) {
      const bars = this.#read?.bars;
      return bars && { fields: Object.keys(bars.fields), assets: bars.assets, interval: bars.interval };
    }
    if (!elements.assets.validity.valid) return undefined;
    const { time, ...closes } = simulateMarket({ assets: elements.assets.valueAsNumber, bars: 2 });
    return { fields: ["close"], assets: Object.keys(closes), interval: time[1] - time[0] };
  }

  /** Returns the `bars` and a description of their `source`, or undefined if the files' error is on display. */
  async loadBars(signal) {
    if (this.#isSimulated) return simulateBars();
    if (!this.#files.length)
      throw new QuantwasmError("INSUFFICIENT_DATA", "Drop some bar files first, or use the simulated market.");
    if (this.#read.hasFailed) this.#startRead();
    const { controller, promise } = this.#read;
    signal.addEventListener("abort", () => controller.abort());
    const bars = await promise;
    signal.throwIfAborted();
    return bars && { bars, source: `From ${this.#describeFiles()}.` };
  }

  #describeFiles() {
    return `${pluralize(this.#files.length, "file")}: ${formatTruncatedList(listFileNames(this.#files), 3)}`;
  }

  #startRead() {
    this.#read?.controller.abort();
    showText(page["bars-error"]);
    page.summary.hidden = true;
    if (this.#files.length) {
      this.#read = { controller: new AbortController() };
      this.#read.promise = this.#inspectFiles(this.#read);
    }
    this.render();
    this.#onChange();
  }

  async #inspectFiles(read) {
    const { signal } = read.controller;
    const onProgress = ({ stage, fraction }) =>
      showText(page["read-status"], `${stage}… ${Math.floor(100 * fraction)}%`);
    try {
      const bars = await readFiles(this.#files, Object.fromEntries(listReadingOptions()), { signal, onProgress });
      signal.throwIfAborted();
      showSummary(bars);
      read.bars = bars;
      this.#onChange();
    } catch (error) {
      read.hasFailed = true;
      if (signal.aborted) return undefined;
      if (listReadingOptions().length) page.reading.open = true;
      showError(page["bars-error"], error);
    } finally {
      if (read === this.#read) showText(page["read-status"]);
    }
    return read.bars;
  }
}

function simulateBars() {
  const [assets, bars, signal] = ["assets", "bars", "signal"].map((name) => Number(elements[name].value));
  const source = signal
    ? "A simulated market with gaps and a planted signal, which says nothing about real ones."
    : "A simulated market with gaps and no signal, so any score is chance.";
  return { bars: simulateMarket({ assets, bars, signal }), source };
}

function showSummary(bars) {
  const { assets, assetIndices, fields, interval, times } = bars;
  const { notes } = cleanBars(bars).panel;
  const rows = {
    Assets: [`${formatCount(assets.length)}: ${formatTruncatedList(assets, MAX_LISTED_NAMES)}`],
    Span: [`${formatTimestamp(times[0])} to ${formatTimestamp(times.at(-1))} UTC`],
    Bars: [`${formatCount(assetIndices.length)}${interval ? `, at an interval of ${formatInterval(interval)}` : ""}`],
    Fields: [formatTruncatedList(Object.keys(fields), MAX_LISTED_NAMES)],
    Findings: notes.length ? notes : ["None"],
  };
  const createCell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  page.summary.replaceChildren(
    ...Object.entries(rows).flatMap(([term, lines]) => [
      createCell("dt", term),
      ...lines.map((line) => createCell("dd", line)),
    ]),
  );
  page.summary.hidden = false;
}
