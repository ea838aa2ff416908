import type { Workspace } from "./workspace.js";

/**
 * There is no signal that a model is unused, so all models are evicted when the budget is exceeded, and recompiled on
 * demand. Each recompiled model adds twice its size to the budget: an ensemble up to MAX_BUDGET_BYTES stays cached,
 * while models that are used once occupy at most MIN_BUDGET_BYTES.
 */
const MIN_BUDGET_BYTES = 2 ** 24;
const MAX_BUDGET_BYTES = 2 ** 30;

/** Keeps compiled models in one WebAssembly memory between calls, so that a call copies only its rows. */
export class CompiledModelCache<W extends Workspace<unknown>> {
  private current: W | undefined;
  private budget = 0;
  /** Entries refer to their workspace by this number, so that they do not retain an evicted one. */
  private generation = 0;

  constructor(private readonly createWorkspace: () => W) {}

  /** The workspace that contains the most recent result of a memoized function. */
  get workspace(): W {
    return this.current ?? this.resetWorkspace();
  }

  /**
   * Wraps `compile` so that it runs only for a model that is not cached. Its allocations persist until eviction. Its
   * result must hold addresses, not the workspace.
   */
  memoizeCompiler<Model extends object, Compiled>(
    compile: (model: Model, workspace: W) => Compiled,
  ): (model: Model) => Compiled {
    const entries = new WeakMap<Model, { generation: number; compiled: Compiled }>();
    return (model) => {
      const entry = entries.get(model);
      if (entry?.generation === this.generation) return entry.compiled;
      const workspace = this.workspace.top <= this.budget ? this.workspace : this.resetWorkspace();
      const start = workspace.top;
      const compiled = compile(model, workspace);
      if (entry) this.budget = Math.min(this.budget + 2 * (workspace.top - start), MAX_BUDGET_BYTES);
      entries.set(model, { generation: this.generation, compiled });
      return compiled;
    };
  }

  private resetWorkspace(): W {
    this.budget = MIN_BUDGET_BYTES;
    this.generation++;
    return (this.current = this.createWorkspace());
  }
}
