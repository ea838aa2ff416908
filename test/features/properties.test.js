import { computeFeatures, FeatureStream, getAlpha158Expressions } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { compileFeatures } from "../../dist/features/compiler.js";
import { assertClose, assertSameBits } from "../support/assert.js";
import { interpretExpression } from "./interpreter.js";
import { createLiveBar, createPanel, fillTemplate, generateExpression, groupByTime, HOUR } from "./support.js";
import { nameByIndex, pickRandom, simulateBars, TEMPLATES, WINDOWS } from "./support.js";

/** QUANTWASM_PROPERTY_RUNS multiplies the number of seeds. */
const listSeeds = (count) =>
  Array.from({ length: count * Number(process.env.QUANTWASM_PROPERTY_RUNS ?? 1) }, (_, seed) => seed);

function generateFeatures(random, count, windows) {
  const expressions = Array.from({ length: count }, () => generateExpression(random, 3, undefined, windows));
  return Object.fromEntries(expressions.map((text) => [text, text]));
}

function simulateRaggedBars(random, stepCount) {
  return simulateBars(
    random.nextUint32(),
    pickRandom([1, 2, 5], random),
    stepCount,
    pickRandom([0, 0.02, 0.3], random),
  );
}

test("every function agrees with the plain interpreter", () => {
  const templates = [...TEMPLATES.elementwise, ...TEMPLATES.timeSeries, ...TEMPLATES.crossAsset];
  for (const seed of listSeeds(6)) {
    const random = new Random(seed);
    const bars = simulateBars(seed, seed % 6 === 5 ? 90 : 4, seed % 6 === 5 ? 10 : 130, [0, 0.02, 0.2][seed % 3]);
    const pickField = () => pickRandom(["close", "signal", "volume", "high", "open", "low"], random);
    const expressions = templates.map((template) => fillTemplate(template, random, pickField));
    const { features } = computeFeatures(createPanel(bars), nameByIndex(expressions));
    expressions.forEach((text, k) => {
      assertClose(features[k], interpretExpression(text, bars, HOUR), {
        tolerance: 1e-9,
        absolute: 1e-10,
        label: `seed ${seed}: ${text}`,
      });
    });
  }
});

test("a nested expression agrees with the plain interpreter applied to the values of its operands", () => {
  // Each level is compared by itself, since rounding in an operand can change a rank or a comparison arbitrarily.
  const templates = [...TEMPLATES.elementwise, ...TEMPLATES.timeSeries, ...TEMPLATES.crossAsset].filter(
    (text) => !text.startsWith("timeframe"),
  );
  for (const seed of listSeeds(150)) {
    const random = new Random(seed);
    const bars = simulateRaggedBars(random, 90);
    const operands = [];
    // Quantized operands keep the outer function well conditioned.
    const createOperand = () =>
      `x${operands.push(`(floor(64 * tanh(${generateExpression(random, 2)} / 64)) / 4)`) - 1}`;
    const outer = fillTemplate(pickRandom(templates, random), random, createOperand);
    const nested = outer.replace(/\bx(\d)\b/g, (_, k) => operands[k]);
    const panel = createPanel(bars);
    operands.forEach((text, k) =>
      computeFeatures(panel, { text }).features.text.forEach((value, row) => (bars[row][`x${k}`] = value)),
    );
    const { features } = computeFeatures(panel, { ...generateFeatures(random, 5), nested });
    assertClose(features.nested, interpretExpression(outer, bars, HOUR), {
      tolerance: 1e-7,
      absolute: 1e-7,
      label: `seed ${seed}: ${nested}`,
    });
  }
});

test("an expression inside timeframe agrees with the plain interpreter", () => {
  for (const seed of listSeeds(40)) {
    const random = new Random(seed);
    const bars = simulateRaggedBars(random, 200);
    const inner = fillTemplate(pickRandom(TEMPLATES.timeSeries, random), random, () =>
      pickRandom(["(close - open)", "signal", "hourOfDay()"], random),
    );
    const text = `timeframe('${pickRandom([2, 3, 24], random)}h', ${inner})`;
    const { features } = computeFeatures(createPanel(bars), { text });
    assertClose(features.text, interpretExpression(text, bars, HOUR), {
      tolerance: 1e-9,
      absolute: 1e-9,
      label: `seed ${seed}: ${text}`,
    });
  }
});

test("changing, removing or adding later bars changes no earlier value", () => {
  for (const seed of listSeeds(40)) {
    const random = new Random(seed);
    const bars = simulateRaggedBars(random, 200);
    const features = generateFeatures(random, 20);
    const cutoff = pickRandom(bars, random).time;
    const earlier = bars.filter(({ time }) => time <= cutoff);
    const expected = computeFeatures(createPanel(bars), features).features;
    for (const later of [[], simulateBars(seed, 7, 300, 0.1).filter(({ time }) => time > cutoff)]) {
      const actual = computeFeatures(createPanel([...earlier, ...later]), features).features;
      for (const name in features) {
        assertSameBits(
          actual[name].subarray(0, earlier.length),
          expected[name].subarray(0, earlier.length),
          `seed ${seed}: ${name}`,
        );
      }
    }
  }
});

/** Pushes `bars` by a random mix of every stream method, and returns the results by feature. */
function applyRandomOperations(features, bars, dtype, random) {
  const steps = groupByTime(bars);
  const results = Object.fromEntries(Object.keys(features).map((name) => [name, []]));
  const createOtherBar = (time) => ({
    ...createLiveBar(pickRandom(groupByTime(simulateBars(random.nextUint32(), 6, 6, 0.3)), random)),
    time,
  });
  let stream = new FeatureStream(features, { interval: "1h", dtype });
  for (let step = 0; step < steps.length;) {
    const bar = createLiveBar(steps[step]);
    const action = random.nextInteger(40);
    if (action === 0) {
      stream = FeatureStream.fromJSON(JSON.stringify(stream));
    } else if (action === 1) {
      const chunk = steps.slice(step, (step += 1 + random.nextInteger(random.nextInteger(2) ? 5 : 200)));
      const table = stream.pushAll(createPanel(chunk.flat()));
      for (const name in features) results[name].push(...table.features[name]);
    } else if (action < 8) {
      stream.preview(createOtherBar(bar.time + HOUR * random.nextInteger(30)));
    } else if (action < 12 && step > 0) {
      stream.revise(createOtherBar(stream.time));
      stream.revise(createLiveBar(steps[step - 1]));
    } else {
      const previewed = action > 35 && stream.preview(bar);
      if (action < 16) stream.push(createOtherBar(bar.time));
      const rows = action < 16 ? stream.revise(bar) : stream.push(bar);
      if (previewed) assert.equal(previewed, rows);
      for (const { asset } of steps[step++]) for (const name in features) results[name].push(rows[asset][name]);
    }
  }
  return results;
}

test("a stream gives the bits of the batch call, however it is chunked, previewed, revised and restored", () => {
  for (const seed of listSeeds(30)) {
    const random = new Random(seed);
    const bars = simulateRaggedBars(random, 400);
    const features = seed === 0 ? getAlpha158Expressions() : generateFeatures(random, 20, [...WINDOWS, 90, 210]);
    const dtype = pickRandom(["float64", "float32"], random);
    const expected = computeFeatures(createPanel(bars), features, { dtype }).features;
    const actual = applyRandomOperations(features, bars, dtype, random);
    for (const name in features) assertSameBits(actual[name], expected[name], `seed ${seed}: ${name}`);
  }
});

test("the bits do not depend on the thread count, the block length, the dtype or the other features", () => {
  for (const seed of listSeeds(4)) {
    const random = new Random(seed);
    const [assetCount, stepCount] = [
      [1, 9000],
      [9, 5000],
      [100, 600],
      [300, 150],
    ][seed % 4];
    const panel = createPanel(simulateBars(seed, assetCount, stepCount, seed % 3 ? 0.01 : 0));
    const features = generateFeatures(random, 30, [...WINDOWS, 300]);
    const expected = computeFeatures(panel, features).features;
    const threaded = computeFeatures(panel, features, { threads: 3, dtype: "float32" }).features;
    const streamed = new FeatureStream(features).pushAll(panel).features;
    for (const [index, name] of Object.keys(features).entries()) {
      const label = `seed ${seed}: ${name}`;
      assert.ok(Buffer.from(streamed[name].buffer).equals(Buffer.from(expected[name].buffer)), label);
      assertSameBits(threaded[name], Float32Array.from(expected[name]), label);
      if (index < 8) assertSameBits(computeFeatures(panel, { name }).features.name, expected[name], label);
    }
  }
});

test("after its warm-up, a feature does not depend on where the data starts", () => {
  const bars = simulateBars(1, 3, 900).map((bar) => ({
    ...bar,
    close: bar.close + bar.signal / 8,
    volume: bar.volume + 1,
  }));
  const random = new Random(1);
  const templates = Object.values(TEMPLATES).flat();
  const expressions = templates.map((template) => fillTemplate(template, random, () => "mean(signal, 3)", [5, 12]));
  expressions.push(
    "diff(obv(), 20)",
    "obv() - ema(obv(), 5)",
    "zscore(2 * obv(), 9)",
    "timeframe('4h', rsi(close, 3))",
  );
  const { warmups } = compileFeatures(nameByIndex(expressions), { interval: HOUR });
  const expected = computeFeatures(createPanel(bars), nameByIndex(expressions)).features;
  const firstRow = 3 * 101;
  const actual = computeFeatures(createPanel(bars.slice(firstRow)), nameByIndex(expressions)).features;
  expressions.forEach((text, k) => {
    assert.is(warmups[k] === Infinity, /^(obv\(\)$|cumulativeSum|crossCumulativeMean)/.test(text), text);
    const warmRow = 3 * (warmups[k] - 1);
    assertClose(actual[k].slice(warmRow), expected[k].slice(firstRow + warmRow), {
      tolerance: 1e-5,
      absolute: 1e-3,
      label: text,
    });
  });
});

test.run();
