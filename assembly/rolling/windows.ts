// One kernel per window statistic. Each inlines `slideSumsInLanes` with a constant descriptor, which leaves only that
// statistic's arithmetic. A kernel writes the windows that end at `from` to `to - 1` to `out`.
import { BETA, CORRELATION, COVARIANCE, FIRST_ARGMAX, KURTOSIS, LAST_ARGMAX } from "../../src/rolling/steps/statistics";
import { MAX, MEAN, MIN, NORM, ROOT_MEAN, SKEW, STD, SUM, VARIANCE, Z_SCORE } from "../../src/rolling/steps/statistics";
import { slideSumsInLanes } from "./sums";

export function slideMin(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(MIN, window, from, to, out, scratch);
}

export function slideMax(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(MAX, window, from, to, out, scratch);
}

export function slideFirstArgmax(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(FIRST_ARGMAX, window, from, to, out, scratch);
}

export function slideLastArgmax(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(LAST_ARGMAX, window, from, to, out, scratch);
}

export function slideNorm(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(NORM, window, from, to, out, scratch);
}

export function slideRootMean(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(ROOT_MEAN, window, from, to, out, scratch);
}

export function slideSum(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(SUM, window, from, to, out, scratch);
}

export function slideMean(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(MEAN, window, from, to, out, scratch);
}

export function slideVariance(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(VARIANCE, window, from, to, out, scratch);
}

export function slideStd(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(STD, window, from, to, out, scratch);
}

export function slideZScore(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(Z_SCORE, window, from, to, out, scratch);
}

export function slideSkew(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(SKEW, window, from, to, out, scratch);
}

export function slideKurtosis(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(KURTOSIS, window, from, to, out, scratch);
}

export function slideCovariance(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(COVARIANCE, window, from, to, out, scratch);
}

export function slideCorrelation(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(CORRELATION, window, from, to, out, scratch);
}

export function slideBeta(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  slideSumsInLanes(BETA, window, from, to, out, scratch);
}
