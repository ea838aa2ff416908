// Bundles the playground into playground/dist, a static site, and serves it on loopback. Run `npm run build` first.
import { copyFileSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import sirv from "sirv";
import { bundling } from "../scripts/report-assets.js";

const { port } = parseArgs({ options: { port: { type: "string", default: "4173" } } }).values;
process.chdir(import.meta.dirname);

rmSync("dist", { recursive: true, force: true });
await build({
  ...bundling,
  absWorkingDir: import.meta.dirname,
  entryPoints: { main: "./main.js", style: "./style.css", "quantwasm-worker": "quantwasm/worker" },
  outdir: "dist",
  format: "esm",
  splitting: true,
});
for (const file of ["index.html", "icon.svg"]) copyFileSync(file, `dist/${file}`);

// The page has its policy in a meta element, but a worker reads one only from a response header.
const [, policy] = /"Content-Security-Policy"\s+content="([^"]+)"/.exec(readFileSync("index.html", "utf8"));
const headers = new Map([
  ["Content-Security-Policy", `${policy}; frame-ancestors 'none'`],
  ["Cross-Origin-Opener-Policy", "same-origin"],
  ["Cross-Origin-Embedder-Policy", "require-corp"],
  ["X-Content-Type-Options", "nosniff"],
]);
const serveFiles = sirv("dist", { etag: true, maxAge: 0 });
const server = createServer((request, response) => serveFiles(request, response.setHeaders(headers)));
server.on("error", ({ message }) => {
  console.error(`${message}. Choose another port with: npm run playground -- --port 8080`);
  process.exitCode = 1;
});
server.listen(Number(port), "127.0.0.1", () => {
  console.log(`The playground is at http://127.0.0.1:${server.address().port}/`);
});
