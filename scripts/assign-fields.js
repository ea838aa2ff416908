// Generates "#assets/assign-fields", which copies a row of numbers to an object's properties.
//
// A loop has one property store for all keys, which an engine makes megamorphic: V8 takes 25 ns per key. Here each key
// has a store of its own. The library cannot generate that at run time, since it must run without `eval`.
import { writeFileSync } from "node:fs";

const UNROLLED_COUNT = 256;

export function buildAssignFields() {
  const stores = Array.from(
    { length: UNROLLED_COUNT },
    (_, k) => `  if (n === ${k}) return;\n  target[keys[${k}]] = values[start + ${k}];`,
  );
  const source = `export function assignFields(target, keys, values, start) {
  const n = keys.length;
${stores.join("\n")}
  for (let k = ${UNROLLED_COUNT}; k < n; k++) target[keys[k]] = values[start + k];
}\n`;
  const declaration = `/** Sets \`target[keys[k]]\` to \`values[start + k]\` for each k. */
export declare function assignFields(target: object, keys: readonly string[], values: Float64Array, start: number): void;\n`;
  writeFileSync("dist/assets/assign-fields.js", source);
  writeFileSync("dist/assets/assign-fields.d.ts", declaration);
}
