// Runs one module in other runtimes. A host is `{ call(name, ...args), close }`: it calls one of the module's exports,
// with arguments and a result that JSON can hold.
import { join } from "node:path";
import * as esbuild from "esbuild";
import { openPage, serveDirectory, STRICT_CSP } from "../support/browser.js";
import { writeFiles } from "../support/project.js";
import { startWorkerd } from "../support/workerd.js";

/** Each builds a project's index.html and main.js into dist/, as docs/deployment.md says to, with no plug-in. */
export const BUNDLERS = {
  esbuild: (directory) =>
    esbuild.build({
      absWorkingDir: directory,
      entryPoints: { index: "index.html", main: "main.js", "quantwasm-worker": "quantwasm/worker" },
      loader: { ".html": "copy" },
      bundle: true,
      splitting: true,
      minify: true,
      format: "esm",
      outdir: "dist",
    }),
  vite: async (directory) => (await import("vite")).build({ root: directory, configFile: false, logLevel: "error" }),
};

/** Writes a page that exposes the exports of a project's `module`. */
export function writePage(directory, module) {
  writeFiles(directory, {
    "index.html": '<!doctype html><script type="module" src="./main.js"></script>',
    "main.js": `import { useWorkers } from "quantwasm/browser";
      import * as jobs from "./${module}";
      useWorkers();
      globalThis.jobs = jobs;`,
  });
}

/** Opens a host on a page that is served at `url`. It also has the `page` and `errors` of `openPage`. */
export async function openPageHost(browser, url, stopServer) {
  const { page, errors } = await openPage(browser, url);
  const runJob = async ([name, args]) => JSON.stringify(await globalThis.jobs[name](...JSON.parse(args)));
  return {
    page,
    errors,
    call: async (name, ...args) => JSON.parse(await page.evaluate(runJob, [name, JSON.stringify(args)])),
    close: () => page.close().then(stopServer),
  };
}

/** Opens a host on a project's built page, under the strict policy. */
export async function openBrowserHost(browser, directory, headers) {
  const server = await serveDirectory(join(directory, "dist"), { "Content-Security-Policy": STRICT_CSP, ...headers });
  return openPageHost(browser, server.url, server.close);
}

/** Writes a Worker that exposes the exports of a project's `module`. At its compatibility date, no code may be compiled at run time. */
export function writeWorker(directory, module) {
  writeFiles(directory, {
    "wrangler.json": JSON.stringify({ name: "jobs", main: "worker.js", compatibility_date: "2024-09-01" }),
    "worker.js": `import * as jobs from "./${module}";
      export default {
        async fetch(request) {
          const [name, args] = await request.json();
          try {
            return Response.json(await jobs[name](...args));
          } catch (error) {
            return new Response(error.stack, { status: 500 });
          }
        },
        // "workerd bench" times a Worker's start-up only if it defines a benchmark case.
        bench: (cases) => cases.run("nothing", () => {}),
      };`,
  });
}

/** Creates a host on a server at `url` that answers a POST of `[name, args]`. */
export function createHttpHost(url, close) {
  const call = async (name, ...args) => {
    const response = await fetch(url, { method: "POST", body: JSON.stringify([name, args]) });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  return { call, close };
}

export async function startWorkerdHost(directory, environment) {
  const { url, stop } = await startWorkerd(directory, environment);
  return createHttpHost(url, stop);
}
