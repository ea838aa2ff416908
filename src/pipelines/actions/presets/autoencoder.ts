// The supervised autoencoder and the MLP on its encoding, as one graph with three losses.
import type { FitTask } from "../../../ensemble/fit-task.js";
import type { Layer, NetworkOptions } from "../../../neural/index.js";

export interface AutoencoderShape {
  /** The width of the encoding, and of the layer that predicts the labels from the reconstruction. */
  codeWidth: number;
  /** The standard deviation of the encoder's input noise. */
  noise: number;
  /** The width and the dropout rate of each of the MLP's layers. */
  widths: readonly number[];
  rates: readonly number[];
  dropouts: { code: number; auxiliary: number; joined: number };
}

/** Returns `task` with the graph. Its options `hidden`, `dropout`, `activation` and `batchNorm` reshape the MLP. */
export function addAutoencoder(
  task: FitTask,
  { codeWidth, noise, widths, rates, dropouts }: AutoencoderShape,
): FitTask {
  const {
    hidden = widths,
    dropout,
    activation = "swish",
    batchNorm = true,
    ...options
  } = task.options as NetworkOptions;
  const createDropout = (rate: number): Layer[] => (rate ? [{ type: "dropout", rate }] : []);
  const createBlock = (units: number, rate: number, name?: string): Layer[] => [
    { type: "dense", units },
    ...(batchNorm ? [{ type: "batchNorm" } as const] : []),
    { type: activation, name },
    ...createDropout(rate),
  ];
  const head: Layer[] = [
    { type: "dense", units: task.columns.labels.length },
    { type: "loss", loss: "logistic" },
  ];
  const graph: Layer[] = [
    { type: "batchNorm", name: "normalised" },
    { type: "noise", deviation: noise },
    ...createBlock(codeWidth, dropouts.code, "code"),
    { type: "dense", units: task.columns.features.length },
    { type: "loss", loss: "squared", target: "input" },
    ...createBlock(codeWidth, dropouts.auxiliary),
    ...head,
    { type: "concat", from: ["normalised", "code"] },
    { type: "batchNorm" },
    ...createDropout(dropouts.joined),
    ...hidden.flatMap((units, k) => createBlock(units, dropout ?? rates[k] ?? rates.at(-1)!)),
    ...head,
  ];
  return { ...task, options: { graph, ...options } };
}
