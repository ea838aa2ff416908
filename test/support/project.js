// Temporary projects outside the checkout, with the layout of a user's project.
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createTempDirectory } from "./cli.js";

export const getRepositoryPath = (...parts) => join(fileURLToPath(new URL("../..", import.meta.url)), ...parts);

/** The environment without the variables by which `npm run` would point a nested npm back at this checkout. */
export const NESTED_NPM_ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|config_(local_)?prefix)/.test(name)),
);

export function writeFiles(directory, files) {
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
}

/**
 * Creates a temporary copy of the repository directory `source`, plus `files`, with the built library in its
 * node_modules. The library is copied, because bundlers treat a linked package as the user's own source.
 */
export function createTempProject(source, files = {}) {
  const directory = createTempDirectory();
  const library = join(directory, "node_modules/quantwasm");
  cpSync(getRepositoryPath(source), directory, { recursive: true, filter: (path) => !path.endsWith("node_modules") });
  mkdirSync(library, { recursive: true });
  for (const part of ["package.json", "dist"])
    cpSync(getRepositoryPath(part), join(library, part), { recursive: true });
  symlinkSync(getRepositoryPath("node_modules"), join(library, "node_modules"));
  writeFiles(directory, files);
  return directory;
}
