// Bundles the script and the style sheet that go inside every report, as the import "#assets/report".
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

/** How the report's browser code is bundled, here and in the playground. */
export const bundling = {
  bundle: true,
  minify: true,
  // Reports are shared, so they must open in older browsers than the library needs.
  target: ["chrome110", "firefox115", "safari16.4"],
  // uPlot formats numbers for the reader's language, and throws on some that Linux reports.
  define: { "navigator.language": '"en-US"' },
  logLevel: "warning",
};

export async function buildReportAssets() {
  const bundleFile = async (file, options) =>
    (await build({ ...bundling, ...options, entryPoints: [`src/report/browser/${file}`], write: false })).outputFiles[0]
      .text;
  const licence = readFileSync("node_modules/uplot/LICENSE", "utf8").replaceAll("\r", "");
  const script = await bundleFile("page.ts", { banner: { js: `/* Includes uPlot.\n\n${licence}*/` } });
  const style = await bundleFile("report.css");
  const toCspHash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const policy = `default-src 'none'; base-uri 'none'; form-action 'none'; script-src ${toCspHash(script)}; style-src ${toCspHash(style)}`;

  const assets = Object.entries({ script, style, policy });
  const writeModule = (extension, line) => writeFileSync(`dist/assets/report.${extension}`, assets.map(line).join(""));
  mkdirSync("dist/assets", { recursive: true });
  writeModule("js", ([name, text]) => `export const ${name} = ${JSON.stringify(text)};\n`);
  writeModule("d.ts", ([name]) => `export declare const ${name}: string;\n`);
}
