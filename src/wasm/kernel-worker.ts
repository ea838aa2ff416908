import { workerData } from "node:worker_threads";
import { type Assignment, serveKernels } from "./fork-join.js";

serveKernels(workerData as Assignment);
