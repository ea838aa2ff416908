// Prints the median milliseconds of an epoch, under the export conditions that Node was started with.
import { Network } from "quantwasm";
import { Random } from "../../dist/core/random.js";
import { measureMedianMs } from "./measure.js";

const { rows, cols, hidden } = JSON.parse(process.argv[2]);
const random = new Random(1);
const [data, y] = [rows * cols, rows].map((length) => Float32Array.from({ length }, () => random.nextNormal()));
const trainEpoch = () => Network.train({ data, rows, cols }, y, { hidden, epochs: 1, batchSize: 1024 });
console.log(measureMedianMs(trainEpoch, { budgetMs: 0, runs: 6 }));
