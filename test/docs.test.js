// Runs every js example in the Markdown pages, compares what it prints with its comments, and checks their links.
import { execFile } from "node:child_process";
import { existsSync, globSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { test } from "./support/uvu.js";
import * as assert from "uvu/assert";
import { createTempDirectory } from "./support/cli.js";

/** A `console.log` statement whose trailing comment starts with a value, not with prose. */
const STATED_OUTPUT =
  /console\.log\(([^;]*)\); \/\/ ((?:[-\d[{'"]|(?:true|false|NaN|Infinity|\w+Array|about|near)\b).*)$/gm;
const VALUE = /(?<![\w.])(?:(about|near) )?(-?\d+(?:\.(\d+))?|true|false|NaN|-?Infinity)(?!\w)|['"](.*?)['"]/g;
const APPROXIMATE_TOLERANCE = 0.2;
const MARKER = "stated output: ";

/** Defines the function that replaces `console.log`: it prints the comment and the arguments' primitive values. */
const PRELUDE = `function printStatedOutput(comment, ...values) {
  const flatten = (value) => (Object(value) === value ? Object.values(value).flatMap(flatten) : [String(value)]);
  console.log("${MARKER}" + JSON.stringify([comment, flatten(values)]));
}`;

/**
 * Returns whether `printed` has the values in `comment`, in order. A decimal is compared at its stated precision, and
 * "about" or "near" allows `APPROXIMATE_TOLERANCE`. After either word or "...", further values may be printed.
 */
function matchesComment(comment, printed) {
  const stated = [...comment.matchAll(VALUE)];
  if (stated.length !== printed.length && !/\.\.\.|\b(about|near) /.test(comment)) return false;
  return stated.every(([, approximate, value, decimals, text], index) => {
    if (printed[index] === (text ?? value)) return true;
    const rounding = decimals ? 0.5 * 10 ** -decimals.length : 0;
    const tolerance = approximate ? APPROXIMATE_TOLERANCE * Math.abs(value) : rounding + 1e-12;
    return Math.abs(printed[index] - value) <= tolerance;
  });
}

/** Creates a directory in which the package is installed. */
function createProject() {
  const directory = createTempDirectory();
  mkdirSync(join(directory, "node_modules"));
  symlinkSync(resolve("."), join(directory, "node_modules/quantwasm"), "junction");
  symlinkSync(resolve("node_modules/apache-arrow"), join(directory, "node_modules/apache-arrow"), "junction");
  return directory;
}

async function assertExampleOutput(code) {
  const instrumented = code.replace(
    STATED_OUTPUT,
    (_, args, comment) => `printStatedOutput(${JSON.stringify(comment)}, ${args});`,
  );
  const args = ["--input-type=module", "-e", `${instrumented}\n${PRELUDE}`];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: createProject() });
  const lines = stdout.split("\n").filter((line) => line.startsWith(MARKER));
  assert.ok(lines.length >= [...code.matchAll(STATED_OUTPUT)].length, "a console.log with a stated output did not run");
  for (const [comment, printed] of lines.map((line) => JSON.parse(line.slice(MARKER.length)))) {
    assert.ok(matchesComment(comment, printed), `the comment states ${comment}, but it prints ${printed.join(", ")}`);
  }
}

test("a comment matches only the values that it states", () => {
  assert.ok(matchesComment("[ 'A' ] NaN, 2.65, near 1, ...", ["A", "NaN", "2.6458", "0.9", "7"]));
  for (const [comment, ...printed] of [
    ["2.65", "2.66"],
    ["3", "3.2"],
    ["3", "NaN"],
    ["1, 2", "1", "2", "3"],
    ["true", "false"],
    ["near 1", "0.5"],
  ]) {
    assert.not.ok(matchesComment(comment, printed), comment);
  }
});

test("docs/errors.md lists exactly the error codes, and documents every detail that it names", () => {
  const listMatches = (text, pattern) => Array.from(text.matchAll(pattern), ([, name]) => name);
  const [codeTable, detailTable] = readFileSync("docs/errors.md", "utf8").split("## Details");
  const codes = listMatches(readFileSync("src/core/errors.ts", "utf8"), /^ +\| "(\w+)"/gm);
  assert.ok(codes.length > 20);
  assert.equal(listMatches(codeTable, /^\| `(\w+)`/gm), codes);
  const details = listMatches(codeTable, /^\| `.*\|(.*)\|$/gm).join();
  for (const name of listMatches(details, /`(\w+)`/g)) assert.match(detailTable, `\`${name}\``, name);
});

for (const page of globSync(["README.md", "CONTRIBUTING.md", "docs/*.md"])) {
  test(page, async () => {
    const text = readFileSync(page, "utf8");
    for (const [, link] of text.matchAll(/\]\((?!https?:|#)([^)#]+)/g)) {
      assert.ok(existsSync(join(dirname(page), link)), `${link} is missing`);
    }
    await Promise.all(Array.from(text.matchAll(/^```js\n([^]*?)^```/gm), ([, code]) => assertExampleOutput(code)));
  });
}

test.run();
