// The editor of feature expressions, one `name = expression` on each line. A transparent copy of the text behind the
// textarea underlines the position of each error.
import { QuantwasmError } from "quantwasm";
import { formatTruncatedList, pluralize } from "../dist/core/format.js";
import { checkFields, checkNamedAssets } from "../dist/features/batch.js";
import { checkTimeframes, compileFeatures } from "../dist/features/compiler.js";
import { FUNCTIONS } from "../dist/features/functions.js";
import { page } from "./page.js";

const EXAMPLES = [
  "strength = rsi(close, 14)",
  "stretch = (close - ema(close, 50)) / std(close, 50)",
  "momentum = crossRank(returns(close, 30))",
];
/** The part of a line before its expression. */
const ASSIGNMENT = /^(\s*)([^\s=<>!(),"']+)\s*=(?!=)/;
/** The text that an error underlines from its position: a name, a number, a quoted string or one character. */
const TOKEN = /^([\w.]+|'[^']*'|"[^"]*"|.?)/u;

const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);

export class FeatureEditor {
  /** For each line: its `text` and, unless it is blank or a comment, a `name` and `expression` or an `error`. */
  #lines = [];
  #getSchema;

  /** `getSchema` returns the `fields`, `assets` and `interval` of the bars, or undefined if they are not known. */
  constructor(getSchema) {
    this.#getSchema = getSchema;
    const signatures = Object.keys(FUNCTIONS).filter((signature) => !signature.startsWith("_"));
    page.functions.replaceChildren(...signatures.sort().map((textContent) => createElement("li", { textContent })));
    page.features.placeholder = EXAMPLES[0];
    page.examples.onclick = () => {
      const text = page.features.value.trimEnd();
      const newLines = EXAMPLES.filter((line) => !Object.hasOwn(this.getFeatures(), ASSIGNMENT.exec(line)[2]));
      page.features.value = [text, ...newLines].join("\n").trimStart();
      page.features.dispatchEvent(new Event("input", { bubbles: true }));
    };
  }

  /** Returns the expressions by name, as the option `features` takes them. */
  getFeatures() {
    return Object.fromEntries(this.#lines.flatMap(({ name, expression }) => (name ? [[name, expression]] : [])));
  }

  /** Compiles each line by itself, so that every line's first error is shown. */
  validate() {
    const schema = this.#getSchema();
    const names = new Set();
    this.#lines = page.features.value.split("\n").map((text) => parseLine(text, names, schema));
    page["feature-fields"].textContent = schema ? `Fields: ${formatTruncatedList(schema.fields, 20)}.` : "";
    this.#render();
  }

  /** Shows an `error` of training on the line of the feature that it names. Returns whether there is such a line. */
  showFeatureError(error) {
    const line = this.#lines.find(({ name }) => name !== undefined && name === error.details?.feature);
    if (!line) return false;
    line.error = locateError(line, error);
    this.#render();
    selectError(line, this.#lines);
    return true;
  }

  #render() {
    const lines = this.#lines;
    const invalidLines = lines.filter(({ error }) => error);
    page.marks.replaceChildren(...lines.flatMap(createMarkedLine));
    page["feature-errors"].replaceChildren(
      ...invalidLines.map((line) => {
        const textContent = `Line ${lines.indexOf(line) + 1}, column ${line.error.column + 1}: ${line.error.reason}`;
        return createElement("button", { type: "button", textContent, onclick: () => selectError(line, lines) });
      }),
    );
    page.features.setCustomValidity(invalidLines.length ? "Correct the underlined features." : "");
    const warmups = lines.flatMap(({ warmup }) => warmup ?? []);
    page["feature-status"].textContent =
      warmups.length && !invalidLines.length
        ? `${pluralize(warmups.length, "feature")}, with a warm-up of ${pluralize(Math.max(...warmups), "bar")}.`
        : "";
  }
}

/** Parses and compiles the line `text`. `names` has the names of the earlier lines, and gains this one's. */
function parseLine(text, names, schema) {
  if (/^\s*(#|\/\/|$)/.test(text)) return { text };
  const [prefix, indent, name] = ASSIGNMENT.exec(text) ?? [];
  if (!name)
    return { text, error: { column: text.search(/\S/), reason: `expected a name and "=", as in ${EXAMPLES[0]}.` } };
  if (names.has(name)) return { text, error: { column: indent.length, reason: `the name "${name}" is already used.` } };
  names.add(name);
  const expression = text.slice(prefix.length).trim();
  const line = { text, name, expression, expressionColumn: text.indexOf(expression, prefix.length) };
  try {
    const program = compileFeatures({ [name]: expression });
    if (schema) {
      checkFields(program, schema.fields);
      checkNamedAssets(program, schema.assets);
      checkTimeframes(program, schema.interval);
    }
    return { ...line, warmup: Number.isFinite(program.warmup) ? program.warmup : undefined };
  } catch (error) {
    if (!(error instanceof QuantwasmError)) throw error;
    return { ...line, error: locateError(line, error) };
  }
}

/** Converts an error's position in the expression to a `column` of the line, and removes it from the `reason`. */
function locateError({ expressionColumn }, { message, details: { position = 0 } }) {
  return { column: expressionColumn + position, reason: message.replace(/^Feature .*?, character \d+: /, "") };
}

function getErrorToken({ text, error }) {
  return TOKEN.exec(text.slice(error.column))[0];
}

function createMarkedLine(line) {
  const { text, error } = line;
  if (!error) return `${text}\n`;
  const token = getErrorToken(line);
  const mark = createElement("mark", { textContent: token });
  return [text.slice(0, error.column), mark, `${text.slice(error.column + token.length)}\n`];
}

function selectError(line, lines) {
  const lineOffset = lines.slice(0, lines.indexOf(line)).reduce((sum, { text }) => sum + text.length + 1, 0);
  const start = lineOffset + line.error.column;
  page.features.focus();
  page.features.setSelectionRange(start, start + getErrorToken(line).length);
}
