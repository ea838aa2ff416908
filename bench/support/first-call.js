// node first-call.js NAME prints the milliseconds of a call's first use in a process, and of its loop's.
import { CALLS, INPUTS, simulateInput } from "./interface-calls.js";
import { measureOnce } from "./measure.js";
import * as plain from "./plain-loops.js";

const data = simulateInput(INPUTS.find(({ rows }) => rows === 10_000));
const { runLibrary, runLoop } = CALLS.find(({ name }) => name === process.argv[2]).prepareCalls(data);
const times = [() => runLibrary(data), runLoop && (() => runLoop(plain, data))]
  .filter(Boolean)
  .map((run) => measureOnce(run).ms);
console.log(JSON.stringify(times));
