// Every trainable pipeline's model class, for the threads that receive a pipeline by name.
export { ActionsModel } from "./actions/model.js";
export { ReturnsModel } from "./returns/model.js";
export { VolatilityModel } from "./volatility/model.js";
