import { correlation, tsne1d } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertThrows, assertSameBits } from "../support/assert.js";

test("recovers the order of a shuffled helix, deterministically", () => {
  const steps = new Random(1).shuffle(Array.from({ length: 301 }, (_, i) => i));
  const points = steps.map((i) => [Math.cos(i / 20), Math.sin(i / 20), i / 50]);
  const line = tsne1d(points, { perplexity: 20 });
  assert.ok(Math.abs(correlation(line, steps)) > 0.99);
  assertSameBits(tsne1d(points, { perplexity: 20 }), line);
});

test("separates clusters whose initial positions are interleaved", () => {
  const random = new Random(2);
  const points = Array.from({ length: 200 }, (_, i) => [random.nextNormal() + 20 * (i % 2), random.nextNormal()]);
  const line = tsne1d(points, { start: points.map(() => 1e-4 * random.nextNormal()) });
  const groups = [...line.keys()].sort((a, b) => line[a] - line[b]).map((i) => i % 2);
  assert.ok(groups.filter((group, i) => i > 0 && group !== groups[i - 1]).length <= 3);
});

test("a high perplexity does not collapse the embedding", () => {
  const random = new Random(3);
  const points = Array.from({ length: 200 }, () => Array.from({ length: 20 }, () => random.nextNormal()));
  assert.ok(new Set(tsne1d(points, { perplexity: 60, iterations: 250 })).size > 190);
});

test("identical points and tiny sets give finite coordinates", () => {
  for (const points of [
    [[1], [2]],
    [[1], [1], [1], [1], [1]],
    [[0], [0], [0], [0], [0], [0], [0], [9]],
  ]) {
    assert.ok(tsne1d(points).every(Number.isFinite));
  }
});

test("rejects too few points, too many points and a NaN start", () => {
  assertThrows(() => tsne1d([[1]]), "INSUFFICIENT_DATA", /at least 2 rows/);
  assertThrows(() => tsne1d({ x: new Float64Array(20_000) }), "LIMIT_EXCEEDED", /more than 16,384 rows/);
  assertThrows(() => tsne1d([[1], [2]], { start: [0, NaN] }), "INVALID_VALUE", /start\[1\] is NaN/);
});

test("a constant start is rejected", () => {
  assertThrows(() => tsne1d([[1], [2], [4]], { start: [0, 0, 0] }), "INVALID_VALUE", /start is 0 for every point/);
});

test.run();
