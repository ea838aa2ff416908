export * from "./rolling/price-ratios";
