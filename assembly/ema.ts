export { updateExponential } from "./rolling/exponential";
