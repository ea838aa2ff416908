export { checkOutputs } from "./check-outputs.js";
export { openFiles, readText } from "./read.js";
export { type Output, writeFiles, writeTable, writeText } from "./write.js";
