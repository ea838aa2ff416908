// The published declarations, as the TypeScript compiler sees them.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { SyntaxKind } from "typescript/ast";
import { API, SymbolFlags } from "typescript/sync";
import * as assert from "uvu/assert";
import { getRepositoryPath } from "../support/project.js";
import { test } from "../support/uvu.js";

/** The state of a model or stream. It appears only in protected members and in constructors that users do not call. */
const INTERNAL_STATE = /State$|^Forecaster$/;

function runCompiler(...args) {
  const tsc = getRepositoryPath("node_modules/.bin/tsc");
  const { status, stdout, stderr } = spawnSync(tsc, args, { cwd: getRepositoryPath(), encoding: "utf8" });
  assert.is(status, 0, stdout + stderr);
}

/** Returns the identifiers of the types that `node` refers to, except in private and protected members. */
function listTypeNames(node) {
  if (node.modifiers?.some(({ kind }) => kind === SyntaxKind.PrivateKeyword || kind === SyntaxKind.ProtectedKeyword))
    return [];
  const name =
    node.typeName ?? node.qualifier ?? (node.kind === SyntaxKind.ExpressionWithTypeArguments && node.expression);
  const names = name ? [name] : [];
  node.forEachChild((child) => void names.push(...listTypeNames(child)));
  return names;
}

test.before(() => runCompiler());

test("correct programs compile, and those marked as errors do not", () => {
  runCompiler("--project", "test/integration/types");
});

test("every type in a public signature is exported", () => {
  const { exports } = JSON.parse(readFileSync(getRepositoryPath("package.json"), "utf8"));
  const entries = Object.values(exports).flatMap(({ types }) => (types ? [getRepositoryPath(types)] : []));
  using api = new API({ cwd: getRepositoryPath() });
  const program = api.createProgram(entries, { strict: true });
  const { checker } = program.getProject();
  const resolveAlias = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
  const listExports = (entry) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)));
  const exported = new Set(entries.flatMap(listExports).map(resolveAlias));
  assert.ok(exported.size > 100);

  const missing = new Map();
  const queue = new Set(exported);
  for (const symbol of queue) {
    for (const name of symbol.declarations.flatMap((handle) => listTypeNames(handle.resolve(program.getProject())))) {
      const type = resolveAlias(checker.getSymbolAtLocation(name));
      const path = type.declarations[0]?.path;
      if (queue.has(type) || type.flags & SymbolFlags.TypeParameter || !path || path.includes("node_modules")) continue;
      if (INTERNAL_STATE.test(type.name)) continue;
      missing.set(type, `${type.name} of ${path.split("/dist/").at(-1)}, in ${symbol.name}`);
      queue.add(type);
    }
  }
  assert.is([...missing.values()].join("\n"), "");
});

test.run();
