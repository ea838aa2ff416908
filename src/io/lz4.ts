// LZ4 frames are decoded by a kernel: lz4js misreads block checksums, and hyparquet-compressors reads only raw blocks.
import binary, { type Kernels } from "#wasm/lz4";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";

const COPY_OVERRUN_BYTES = 16;
const pool = /* @__PURE__ */ new InstancePool(() => new Workspace<Kernels>(binary));

/** Decompresses one LZ4 frame, whose content must be exactly `byteLength` bytes. */
export function decompressLz4Frame(frame: Uint8Array, byteLength: number): Uint8Array {
  return pool.run((workspace) => {
    const input = workspace.copyIn(frame);
    const output = workspace.allocate(byteLength + COPY_OVERRUN_BYTES);
    if (!workspace.kernels.decompressFrame(input, frame.length, output, byteLength))
      throw new Error("invalid LZ4 frame");
    return workspace.copyOut(Uint8Array, output, byteLength);
  });
}
