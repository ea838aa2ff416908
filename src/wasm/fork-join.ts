// Fork-join protocol between a caller and its kernel threads. A call is divided into parts, which every thread,
// including the caller, claims atomically. The caller waits only for claimed parts, so a thread that starts late or
// never affects only speed.
import { instantiateModule } from "#instantiate";

/** The startup data of a kernel thread. */
export interface Assignment {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  control: SharedArrayBuffer;
  thread: number;
}

export type PartKernel = (part: number, thread: number, ...args: number[]) => void;

// Int32 indices in the control block. The two that threads spin on are in separate cache lines.
const UNCLAIMED = 0;
const UNFINISHED = 16;
const PART_COUNT = 32;
const KERNEL = 33;
const ARGUMENT_COUNT = 34;
const PAGE_COUNT = 35;
const FAILED = 36;
const ARGUMENTS_OFFSET = 192;
const MAX_ARGUMENTS = 32;
const CLOSED = -1;
/** Polls before a thread sleeps: enough to span the gap between two calls, and bounded because cores can be shared. */
const SPIN_COUNT = 20_000;

export class ForkJoin {
  private readonly slots: Int32Array;
  private readonly args: Float64Array;
  private readonly names: string[];
  private readonly kernels: PartKernel[];
  private pageCount = 0;

  constructor(
    exports: WebAssembly.Exports,
    private readonly memory: WebAssembly.Memory,
    readonly control = new SharedArrayBuffer(ARGUMENTS_OFFSET + 8 * MAX_ARGUMENTS),
  ) {
    this.slots = new Int32Array(control);
    this.args = new Float64Array(control, ARGUMENTS_OFFSET);
    this.names = Object.keys(exports);
    this.kernels = Object.values(exports) as PartKernel[];
  }

  /** Runs every part of a kernel and returns when all are done. */
  runKernel(name: string, partCount: number, args: number[], pageCount: number): void {
    const { slots } = this;
    this.args.set(args);
    slots[PART_COUNT] = partCount;
    slots[KERNEL] = this.names.indexOf(name);
    slots[ARGUMENT_COUNT] = args.length;
    slots[PAGE_COUNT] = this.pageCount = pageCount;
    slots[FAILED] = 0;
    Atomics.store(slots, UNFINISHED, partCount);
    Atomics.store(slots, UNCLAIMED, partCount);
    Atomics.notify(slots, UNCLAIMED, partCount - 1);
    this.runParts(0);
    for (let remaining; (remaining = Atomics.load(slots, UNFINISHED)) > 0;) this.awaitChange(UNFINISHED, remaining);
    if (slots[FAILED]) throw new WebAssembly.RuntimeError(`The kernel ${name} trapped.`);
  }

  /** The main loop of a kernel thread: runs parts until `close` is called. */
  runWorkerLoop(thread: number): void {
    while (Atomics.load(this.slots, UNCLAIMED) !== CLOSED) {
      this.runParts(thread);
      this.awaitChange(UNCLAIMED, 0);
    }
  }

  close(): void {
    Atomics.store(this.slots, UNCLAIMED, CLOSED);
    Atomics.notify(this.slots, UNCLAIMED);
  }

  private runParts(thread: number): void {
    const { slots } = this;
    for (let remaining; (remaining = Atomics.load(slots, UNCLAIMED)) > 0;) {
      if (Atomics.compareExchange(slots, UNCLAIMED, remaining, remaining - 1) !== remaining) continue;
      // The call's parameters are read only after a successful claim, when they cannot change.
      if (this.pageCount !== slots[PAGE_COUNT]) this.pageCount = this.memory.grow(0);
      const args = [slots[PART_COUNT] - remaining, thread];
      for (let i = 0; i < slots[ARGUMENT_COUNT]; i++) args.push(this.args[i]);
      try {
        Reflect.apply(this.kernels[slots[KERNEL]], undefined, args);
      } catch {
        slots[FAILED] = 1;
      }
      if (Atomics.sub(slots, UNFINISHED, 1) === 1) Atomics.notify(slots, UNFINISHED);
    }
  }

  private awaitChange(slot: number, value: number): void {
    for (let spin = 0; spin < SPIN_COUNT; spin++) if (Atomics.load(this.slots, slot) !== value) return;
    Atomics.wait(this.slots, slot, value);
  }
}

/** Runs kernel parts on this thread until the workspace is closed. */
export function serveKernels({ module, memory, control, thread }: Assignment): void {
  new ForkJoin(instantiateModule(module, memory), memory, control).runWorkerLoop(thread);
}
