// The push, preview, revise and restore protocol of every model's live stream.
import * as v from "valibot";
import { QuantwasmError } from "./errors.js";
import { deserialize, type SerialFormat, serialize, type Serialized } from "./serialization.js";

export type StepMode = "push" | "preview" | "revise";

/**
 * A stream whose state is an immutable value. A subclass defines one transition, `applyInput`, and this class commits its
 * result only if it returns, so a rejected input leaves the stream unchanged.
 */
export abstract class RevisableStream<State, Input, Output, Options = never> {
  /** The state before the last push, from which a revision starts. */
  protected previousState: State | undefined;

  protected constructor(
    private readonly format: SerialFormat,
    protected state: State,
  ) {}

  /** Validates `input` and computes its output and the next state, without modifying `state`. */
  protected abstract applyInput(state: State, input: Input, mode: StepMode, options?: Options): [Output, State];

  /** A hash of the model parameters that a state depends on. A saved state opens only where it is equal. */
  protected computeLayoutHash(): number {
    return 0;
  }

  protected abstract serializeState(state: State): object;

  /** Inverts `serializeState`, and throws `CORRUPT_DATA` for a value that the model cannot use. */
  protected abstract deserializeState(saved: unknown): State;

  /** Advances the stream by one input and returns its output. */
  push(input: Input, options?: Options): Output {
    const [output, state] = this.applyInput(this.state, input, "push", options);
    this.previousState = this.state;
    this.state = state;
    return output;
  }

  /** Returns what `push` would, without advancing the stream. */
  preview(input: Input, options?: Options): Output {
    return this.applyInput(this.state, input, "preview", options)[0];
  }

  /**
   * Replaces the last input that was pushed, and returns its output.
   * @throws {QuantwasmError} `INVALID_STATE` if nothing has been pushed.
   */
  revise(input: Input): Output {
    if (this.previousState === undefined) {
      throw new QuantwasmError("INVALID_STATE", "There is nothing to revise, since nothing has been pushed.");
    }
    const [output, state] = this.applyInput(this.previousState, input, "revise");
    this.state = state;
    return output;
  }

  /** Returns the stream's state as plain JSON, for `model.stream(state)`. */
  toJSON(): Serialized {
    return serialize(this.format, {
      layout: this.computeLayoutHash(),
      state: this.serializeState(this.state),
      before: this.previousState === undefined ? null : this.serializeState(this.previousState),
    });
  }

  /** Continues from what `toJSON` returned, parsed or as text. */
  protected restoreState(saved: unknown): this {
    const schema = v.strictObject({ layout: v.number(), state: v.unknown(), before: v.unknown() });
    const { layout, state, before } = deserialize(saved, this.format, schema);
    if (layout !== this.computeLayoutHash()) {
      const message = `Cannot restore the ${this.format.kind}: it was saved by a model with other features or settings. Call model.stream() and replay recent input.`;
      throw new QuantwasmError("MODEL_MISMATCH", message, { kind: this.format.kind });
    }
    this.state = this.deserializeState(state);
    if (before !== null) this.previousState = this.deserializeState(before);
    return this;
  }
}
