export type { NetworkHistory } from "./fit.js";
export type { Layer } from "./layers.js";
export { Network } from "./network.js";
export type { NetworkOptions, NetworkProgress } from "./options.js";
