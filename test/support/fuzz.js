// Seeded mutation fuzzing of parsers and saved models. QUANTWASM_FUZZ sets the number of inputs, and
// QUANTWASM_FUZZ_SEED the first seed.
import assert from "node:assert/strict";
import { QuantwasmError } from "quantwasm";
import { Random } from "../../dist/core/random.js";
import { computeChecksum } from "../../dist/core/serialization.js";

const NUMBERS = [0, 1, -1, 2, -2, 0.5, 255, 256, 65536, 2 ** 31 - 1, 2 ** 31, -(2 ** 31), 2 ** 32, 2 ** 53];
const EXTREMES = [1e9, -1e9, 1e308, -1e308, 5e-324];
const WORDS = ["", " ", "nan", "NaN", "inf", "-inf", "Infinity", "-Infinity", "-0", "1e999", "null", "__proto__"];
const SYMBOLS = "\n\r\t\0 \"'\\,;:=[]{}.-+e09\ufeff\ud800é";
const SHAPES = [null, true, false, [], {}, [[]], [null], [0], { length: 1e9 }];

const pickRandom = (items, random) => items[random.nextInteger(items.length)];

function changeNumber(value, random) {
  const near = [value + 1, value - 1, -value, value * 2, random.nextInteger(8)];
  return pickRandom(pickRandom([near, near, NUMBERS, EXTREMES], random), random);
}

/** Replaces the first match of `pattern` after a random index. */
function replaceRandomMatch(text, pattern, random, replace) {
  const at = random.nextInteger(text.length);
  return text.slice(0, at) + text.slice(at).replace(pattern, replace);
}

const NUMBER = /-?\d+(\.\d+)?(e[-+]?\d+)?/i;
const editNumber = (text, random) =>
  replaceRandomMatch(text, NUMBER, random, (match) => changeNumber(Number(match), random));
const TEXT_EDITS = [
  editNumber,
  editNumber,
  editNumber,
  (text, random) => replaceRandomMatch(text, /[\w.+-]+/, random, () => pickRandom(WORDS, random)),
  (text, random) => replaceRandomMatch(text, /.?/s, random, () => pickRandom(SYMBOLS, random)),
  (text, random) => replaceRandomMatch(text, /^/, random, () => pickRandom(SYMBOLS, random)),
  (text, random) => replaceRandomMatch(text, new RegExp(`.{0,${1 + random.nextInteger(20)}}`, "s"), random, ""),
  (text, random) => replaceRandomMatch(text, /\n.*/, random, (line) => line.repeat(2 * random.nextInteger(2))),
  (text, random) => replaceRandomMatch(text, /\n.*/, random, () => `\n${pickRandom(text.split("\n"), random)}`),
  (text, random) => text.slice(0, random.nextInteger(text.length)),
];

/**
 * Returns `text` with one to three edits: a changed number, word or character, a deleted or duplicated line, or
 * truncation.
 */
export function mutateText(text, random) {
  for (let edits = 1 + random.nextInteger(3); edits > 0; edits--) text = pickRandom(TEXT_EDITS, random)(text, random);
  return text;
}

/** Every [container, key] in a JSON value. */
function listJsonSlots(value, slots = []) {
  if (typeof value !== "object" || value === null) return slots;
  for (const key of Object.keys(value)) {
    slots.push([value, key]);
    listJsonSlots(value[key], slots);
  }
  return slots;
}

function editJson(root, random) {
  const all = listJsonSlots(root);
  if (!all.length) return;
  const [parent, key] = pickRandom(all, random);
  const value = parent[key];
  const choice = random.nextInteger(10);
  if (choice < 5 && typeof value === "number") parent[key] = changeNumber(value, random);
  else if (choice < 5 && typeof value === "string") parent[key] = mutateText(value, random);
  else if (choice < 7) parent[key] = structuredClone(pickRandom(pickRandom([NUMBERS, WORDS, SHAPES], random), random));
  else if (choice === 7) parent[key] = structuredClone(Reflect.get(...pickRandom(all, random)));
  else if (Array.isArray(parent)) parent.splice(Number(key), 1, ...(choice === 8 ? [] : [value, value]));
  else delete parent[key];
}

/** Returns a copy of `json` with one to three values changed, replaced, copied, deleted or duplicated. */
export function mutateJson(json, random) {
  const copy = JSON.parse(JSON.stringify(json));
  for (let edits = 1 + random.nextInteger(3); edits > 0; edits--) editJson(copy, random);
  return copy;
}

/**
 * Applies `mutateJson` to a saved model or state, and recomputes the checksum so that the edits reach the validators.
 */
export function mutateSavedData(saved, random) {
  const { format, kind, version, checksum: _stale, ...body } = mutateJson(saved, random);
  return { format, kind, version, checksum: computeChecksum(body), ...body };
}

/**
 * Calls `use(mutate(sample, random))` `count` times. Any error but a QuantwasmError fails, with the seed that
 * reproduces it. Returns the counts of accepted and rejected inputs, and the longest duration.
 */
export function fuzz(samples, mutate, use, count = 500) {
  const run = generateTrials(samples, mutate, count);
  for (let next = run.next(); ;) {
    if (next.done) return next.value;
    next = run.next(catchError(use, next.value));
  }
}

/**
 * Fuzzes saved models or states. Each mutated input is either rejected by `loadModel` with a QuantwasmError, or is a working
 * model: `predict(model)` succeeds, and gives the same bits after the model is saved and loaded again.
 *
 * @param options.reloadModel Loads the JSON of an accepted model, if `loadModel` reads another format.
 * @param options.dataErrorCodes Codes with which `predict` may reject its data, if a valid model can need other data
 *   (other assets, say). The reloaded model must then reject it too.
 */
export function fuzzSavedModel(samples, options) {
  const { loadModel, reloadModel = loadModel, predict, mutate = mutateSavedData, dataErrorCodes = [], count } = options;
  let predictionCount = 0;
  const getOutcome = (model) => {
    try {
      const predictions = predict(model);
      predictionCount++;
      return predictions;
    } catch (error) {
      if (dataErrorCodes.includes(error.code)) return error.code;
      throw error;
    }
  };
  const examineInput = (input) => {
    const model = loadModel(input);
    try {
      // Saved before predicting, which can advance a stream.
      const text = JSON.stringify(model);
      const reloaded = reloadModel(JSON.parse(text));
      assert.equal(JSON.stringify(reloaded), text);
      assert.deepEqual(getOutcome(reloaded), getOutcome(model));
    } catch (cause) {
      // Not a QuantwasmError, which `fuzz` would count as a rejection.
      throw new Error(`An accepted model failed with ${cause.code}: ${cause.stack}`, { cause });
    }
  };
  const summary = fuzz(samples, mutate, examineInput, count);
  assert.ok(
    predictionCount > 0 && summary.rejected > 0,
    `${predictionCount} predictions, ${summary.rejected} rejections`,
  );
  return summary;
}

/** As `fuzz`, for a `use` that returns a promise. */
export async function fuzzAsync(samples, mutate, use, count = 500) {
  const run = generateTrials(samples, mutate, count);
  for (let next = run.next(); ;) {
    if (next.done) return next.value;
    next = run.next(
      await use(next.value).then(
        () => undefined,
        (error) => error,
      ),
    );
  }
}

function catchError(use, input) {
  try {
    use(input);
  } catch (error) {
    return error;
  }
}

/** Yields each mutated input, and receives the error that it caused, if any. */
function* generateTrials(samples, mutate, count) {
  const first = Number(process.env.QUANTWASM_FUZZ_SEED ?? 0);
  const end = first + Number(process.env.QUANTWASM_FUZZ ?? count);
  const summary = { accepted: 0, rejected: 0, slowestMs: 0 };
  for (let seed = first; seed < end; seed++) {
    const random = new Random(seed);
    const input = mutate(pickRandom(samples, random), random);
    const start = performance.now();
    const error = yield input;
    if (!error) summary.accepted++;
    else if (error instanceof QuantwasmError) summary.rejected++;
    else throw new Error(`Fuzz seed ${seed}: ${error.stack}`, { cause: error });
    summary.slowestMs = Math.max(summary.slowestMs, performance.now() - start);
  }
  if (process.env.QUANTWASM_FUZZ) console.log(summary);
  return summary;
}
