export { slideBeta, slideCorrelation, slideCovariance } from "./rolling/windows";
