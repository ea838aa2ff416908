import type { Workspace } from "./workspace.js";

/** A workspace that is larger than this, or has threads, is evicted after EVICTION_DELAY_MS without use. */
const MAX_IDLE_BYTES = 2 ** 27;
const EVICTION_DELAY_MS = 1000;

/**
 * A pool of lazily created workspaces, each used by one job at a time. A nested job (from a user's callback) gets its
 * own workspace, so it cannot invalidate the outer job's views.
 */
export class InstancePool<W extends Workspace<unknown>> {
  private readonly idle: (W | undefined)[] = [];
  private evictionTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly createWorkspace: (threads: number) => W) {}

  /** Runs `job` in a workspace with `threads` threads, and releases its allocations when it returns or throws. */
  run<T>(job: (workspace: W) => T, threads = 1): T {
    const workspace = this.idle[threads] ?? this.createWorkspace(threads);
    const top = workspace.top;
    this.idle[threads] = undefined;
    try {
      return job(workspace);
    } finally {
      workspace.top = top;
      this.releaseWorkspace(workspace, threads);
    }
  }

  private releaseWorkspace(workspace: W, threads: number): void {
    this.idle[threads]?.close();
    this.idle[threads] = workspace;
    if (threads > 1 || workspace.capacity > MAX_IDLE_BYTES) this.scheduleEviction();
  }

  /** WebAssembly memory never shrinks, so it is freed only by discarding the instance. */
  private scheduleEviction(): void {
    clearTimeout(this.evictionTimer);
    this.evictionTimer = setTimeout(() => {
      for (const workspace of this.idle.splice(0)) workspace?.close();
    }, EVICTION_DELAY_MS);
    this.evictionTimer.unref?.();
  }
}
