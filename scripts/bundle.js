// Bundles that ship inside the package, with the licence notices of the libraries that they contain.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

/** The oldest runtimes that have every built-in that the package calls. docs/deployment.md lists the same. */
export const RUNTIMES = ["node26", "chrome145", "firefox144", "safari26.2"];

/** Bundles `entry` at `outfile`, by default minified for browsers, and writes its libraries' licences beside it. */
export async function bundleWithLicenses(entry, outfile, options) {
  const notices = `${outfile}.LICENSE.txt`;
  const { metafile } = await build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    minify: true,
    format: "esm",
    target: RUNTIMES,
    banner: { js: `/*! quantwasm. The licences of the libraries in this file are in ${basename(notices)}. */` },
    metafile: true,
    logLevel: "warning",
    ...options,
  });
  const inputs = Object.keys(metafile.outputs[outfile].inputs);
  const packages = new Set(inputs.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  writeFileSync(notices, Array.from(packages, readLicenseNotice).join("\n\n"));
}

/** A package with no licence file has its terms in its README, if anywhere. */
function readLicenseNotice(directory) {
  const { name, version, license } = JSON.parse(readFileSync(`${directory}/package.json`, "utf8"));
  const file = readdirSync(directory).find((entry) => /^licen[cs]e/i.test(entry));
  const text = readFileSync(`${directory}/${file ?? "README.md"}`, "utf8");
  return `${name} ${version} (${license})\n\n${file ? text : (/^#+ licen[cs]e[^]*/im.exec(text)?.[0] ?? "")}`;
}
