export { simulateOrders } from "./portfolio/backtest";
export {
  ASSET_MOMENT_COUNT,
  COVARIANCE_BLOCK_ROWS,
  COVARIANCE_TILE_LENGTH,
  readCovariance,
  updateCovariance,
} from "./portfolio/covariance";
export { DIRECTIONAL, LONG_ONLY, NEUTRAL, NEUTRAL_IF_SEVERAL, sizePositions } from "./portfolio/sizing";
