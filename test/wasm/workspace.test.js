import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import binary, {
  BestSplitLayout,
  readBestSplit,
  SplitSearchLayout,
  SplitSearchOffsets,
  readSplitSearch,
} from "#wasm/boosting";
import { InstancePool } from "../../dist/wasm/instance-pool.js";
import { Workspace } from "../../dist/wasm/workspace.js";
import { assertThrows } from "../support/assert.js";

const pool = new InstancePool(() => new Workspace(binary));

test("blocks keep their contents when memory grows, and are released after the job", () => {
  const first = pool.run((workspace) => {
    const address = workspace.copyIn(Float64Array.of(1, 2, 3));
    workspace.allocate(10_000_000);
    assert.equal([...workspace.copyOut(Float64Array, address, 3)], [1, 2, 3]);
    return address;
  });
  assert.is(
    pool.run((workspace) => workspace.allocate(8)),
    first,
  );
});

test("a nested job does not invalidate the outer job's views", () => {
  pool.run((workspace) => {
    const view = workspace.createView(Float64Array, workspace.copyIn(Float64Array.of(7)), 1);
    pool.run((inner) => inner.allocateZeroed(50_000_000));
    assert.equal([...view], [7]);
  });
});

test("an allocation over the limit is rejected with its size, and the pool remains usable", () => {
  const top = pool.run((workspace) => workspace.top);
  assertThrows(
    () => pool.run((workspace) => workspace.allocate(8) + workspace.allocate(5 * 2 ** 30)),
    "OUT_OF_MEMORY",
    /needs 5,121 MiB/,
  );
  assert.is(
    pool.run((workspace) => workspace.top),
    top,
  );
});

test("a struct round-trips every field type, and a partial write keeps the other fields", () => {
  pool.run((workspace) => {
    const fields = { l1: 0.1, minRows: 2 ** 40, features: 2 ** 32 - 1, isWide: true };
    const address = workspace.copyInStruct(SplitSearchLayout, fields);
    workspace.allocate(20_000_000);
    workspace.writeStruct(SplitSearchLayout, address, { l2: -3 });
    const zeros = Object.fromEntries(Object.keys(SplitSearchOffsets).map((name) => [name, 0]));
    assert.equal(workspace.readStruct(readSplitSearch, address), { ...zeros, ...fields, l2: -3 });
  });
});

test("a generated layout has the field offsets and array stride that its kernel uses", () => {
  pool.run((workspace) => {
    const structs = [0, 1, 2, 3].map((leftBins) => ({ leftBins }));
    const address = workspace.copyInStructs(BestSplitLayout, structs);
    // Writes structs 0 and 2.
    workspace.kernels.resetBestSplits(address, 2, true, -4, 5);
    const actual = structs.map((_, i) => workspace.readStruct(readBestSplit, address + i * BestSplitLayout.size));
    assert.equal(
      actual.map(({ feature, upper, leftBins }) => `${feature} ${upper} ${leftBins}`),
      ["-1 5 0", "0 0 1", "-1 5 2", "0 0 3"],
    );
  });
});

test.run();
