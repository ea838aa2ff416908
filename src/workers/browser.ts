// "quantwasm/browser".
import { host } from "../wasm/threads.web.js";

/**
 * Lets `trainAsync` run in a page, on Web Workers. Call it once; nothing is loaded until training starts. Vite finds the
 * worker's script by itself. For esbuild, add the entry point `quantwasm-worker=quantwasm/worker`. Outside browsers
 * the call has no effect.
 * @param start Starts a module worker on the bundled "quantwasm/worker", if that script is served from another URL.
 */
export function useWorkers(
  start = (): Worker => new Worker(new URL("./quantwasm-worker.js", import.meta.url), { type: "module" }),
): void {
  host.startWorker = start;
}
