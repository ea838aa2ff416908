import { readFileSync } from "node:fs";
import { EwCovarianceMatrix, PositionStream } from "quantwasm";
import * as assert from "uvu/assert";
import { fuzzSavedModel } from "../support/fuzz.js";
import { test } from "../support/uvu.js";

const KINDS = {
  PositionStream: { streamClass: PositionStream, toJsonOutput: (orders) => orders },
  EwCovarianceMatrix: { streamClass: EwCovarianceMatrix, toJsonOutput: ({ data }) => [...data] },
};

for (const [kind, { streamClass, toJsonOutput }] of Object.entries(KINDS)) {
  const path = new URL(`../fixtures/${kind}-v1.json`, import.meta.url);
  const { saved, inputs, outputs } = JSON.parse(readFileSync(path, "utf8"));
  const pushInputs = (stream) => inputs.map((input) => toJsonOutput(stream.push(input)));

  test(`a ${kind} of format version 1 continues with the same bits`, () => {
    assert.equal(pushInputs(streamClass.fromJSON(saved)), outputs);
  });

  test(`a mutated ${kind} is rejected, or works`, () => {
    const dataErrorCodes = ["LATE_BAR", "DUPLICATE_BAR", "LENGTH_MISMATCH"];
    fuzzSavedModel([saved], { loadModel: (json) => streamClass.fromJSON(json), predict: pushInputs, dataErrorCodes });
  });
}

test.run();
