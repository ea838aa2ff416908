// Locations of the external dependencies of tests and benchmarks: real market data and Python.
import { resolve } from "node:path";

export const getDataPath = (...parts) => resolve(process.env.QUANTWASM_DATA ?? "../shared/data", ...parts);

export const PYTHON = process.env.QUANTWASM_PYTHON ?? "python3";

/** The Python of bench/peers/vectorbt.yml. */
export const VECTORBT_PYTHON = process.env.QUANTWASM_VECTORBT_PYTHON ?? PYTHON;
