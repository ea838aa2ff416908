import { compareTraining, method as baseMethod } from "../boosting.js";

export const title = "Boosting at scale and on two threads";
export const method = `${baseMethod} With two threads, the peers have two as well.`;

export default async function* () {
  yield compareTraining([100_000, 17, 1000, "logistic", "missing"], 2);
  yield compareTraining([1_000_000, 17, 255, "squared"], 2);
  yield compareTraining([200_000, 200, 255, "logistic"], 2);
  yield compareTraining([1_000_000, 17, 1000, "squared", "missing"]);
  yield compareTraining([200_000, 200, 1000, "logistic", "missing"]);
  yield compareTraining([5_000_000, 17, 255, "logistic"]);
}
