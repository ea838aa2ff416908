import { canStartThreads, startKernelThread } from "#threads";
import type { Binary } from "./binary.js";
import { ForkJoin, type PartKernel } from "./fork-join.js";
import { Workspace } from "./workspace.js";

type ArgumentsAfterPart<F> = F extends (part: number, thread: number, ...args: infer A) => void ? A : never;

/** A workspace whose memory is shared with kernel threads, where the runtime has them. */
export class ParallelWorkspace<K> extends Workspace<K> {
  /** The number of threads that run parts, including the caller. 1 in a runtime without threads. */
  readonly threads: number;
  private readonly threadPool: ForkJoin | undefined;

  constructor(binary: Binary<K>, threads: number) {
    const shared = threads > 1 && canStartThreads();
    super(binary, shared);
    this.threads = shared ? threads : 1;
    if (!shared) return;
    const { memory } = this;
    this.threadPool = new ForkJoin(this.kernels as WebAssembly.Exports, memory);
    for (let thread = 1; thread < threads; thread++) {
      startKernelThread({ module: binary.compile(true), memory, control: this.threadPool.control, thread });
    }
  }

  /**
   * Calls `kernel(part, thread, ...args)` for each part from 0 to `partCount - 1`. Parts run in any order on any
   * thread, so `thread` can select scratch space but must not affect a result. Mutable globals are per thread.
   */
  runParallel<N extends keyof K & string>(kernel: N, partCount: number, ...args: ArgumentsAfterPart<K[N]>): void {
    if (this.threadPool && partCount > 1)
      return this.threadPool.runKernel(kernel, partCount, args as number[], this.capacity / 65536);
    const runPart = this.kernels[kernel] as PartKernel;
    for (let part = 0; part < partCount; part++) runPart(part, 0, ...(args as number[]));
  }

  override close(): void {
    this.threadPool?.close();
  }
}
