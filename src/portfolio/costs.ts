// Trading costs, as fractions of the traded value.
import * as v from "valibot";
import { numberSchema } from "../core/options.js";

export const DEFAULT_FEE = 0.0005;
/** A higher cost was probably meant as a percentage or as basis points. */
export const MAX_COST = 0.01;

export interface CostOptions {
  /** The fee on each purchase and sale, as a fraction of its value, up to 0.01. Default 0.0005, which is 5 basis points. */
  fee?: number;
  /** The loss to the spread and to price impact on each purchase and sale, in the same unit. Default 0. */
  slippage?: number;
}

export function costSchema(defaultCost: number) {
  const requirement = `a fraction of the traded value from 0 to ${MAX_COST} (0.0005 is 5 bp)`;
  return v.optional(
    numberSchema(requirement, (cost) => cost >= 0 && cost <= MAX_COST),
    defaultCost,
  );
}

export const createCostEntries = () => ({ fee: costSchema(DEFAULT_FEE), slippage: costSchema(0) });
