// Generates the JavaScript side of a binary's interface: a StructLayout (src/wasm/struct-layout.ts) for each
// `@unmanaged` class that its kernels use, and a constant for each UPPER_CASE global that it exports.

/** The DataView accessor suffix of each AssemblyScript field type. Pointers and class references are "Uint32". */
const ACCESSORS = {
  f64: "Float64",
  f32: "Float32",
  i64: "BigInt64",
  u64: "BigUint64",
  i32: "Int32",
  isize: "Int32",
  i16: "Int16",
  u16: "Uint16",
  i8: "Int8",
  u8: "Uint8",
  bool: "Uint8",
};

/** Lists the structs of a compiled AssemblyScript `program`, with the field offsets that the compiler assigned. */
export async function collectStructs(program) {
  const { Class, DecoratorFlags } = await import("assemblyscript");
  const structs = [];
  for (const element of program.instancesByName.values()) {
    if (!(element instanceof Class) || element.internalName.startsWith("~lib/")) continue;
    if (!element.hasDecorator(DecoratorFlags.Unmanaged)) continue;
    const members = Array.from(element.members?.values() ?? [], (member) => member.instance);
    const fields = members.filter((member) => member?.isField);
    if (!fields.length) continue;
    if (structs.some(({ name }) => name === element.name)) {
      throw new Error(`Two @unmanaged classes of one binary are named ${element.name}.`);
    }
    structs.push({
      name: element.name,
      // Equal to offsetof<T>(), so that both sides agree on the stride of an array.
      size: element.nextMemoryOffset,
      fields: fields
        .filter(({ type }) => !type.isVectorValue)
        .map(({ name, type, memoryOffset }) => ({ name, type: type.toString(), offset: memoryOffset })),
    });
  }
  return structs;
}

/** Reads the values of the UPPER_CASE globals that the module in `bytes` exports. */
export function collectConstants(bytes) {
  const memory = new WebAssembly.Memory({ initial: 1, maximum: 65536 });
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes), { env: { memory, abort() {} } });
  const names = Object.keys(exports).filter((name) => /^[A-Z][A-Z\d_]*$/.test(name));
  return Object.fromEntries(names.map((name) => [name, exports[name].value]));
}

function generateRead({ name, type, offset }) {
  const value = `view.get${ACCESSORS[type] ?? "Uint32"}(address + ${offset}, true)`;
  return `${name}: ${type === "bool" ? `${value} !== 0` : /^[iu]64$/.test(type) ? `Number(${value})` : value}`;
}

const getWriterName = ({ type }) => `write${ACCESSORS[type] ?? "Uint32"}`;

/** The source of the module "./writers.js": one function for each accessor, which writes a value unless it is undefined. */
export function generateWriters() {
  const writers = Array.from(
    new Set([...Object.values(ACCESSORS), "Uint32"]),
    (accessor) => `export function write${accessor}(view, address, offset, value) {
  if (value !== undefined) view.set${accessor}(address + offset, ${accessor.startsWith("Big") ? "BigInt(value)" : "value"}, true);
}\n`,
  );
  return writers.join("");
}

/**
 * Each struct gets accessors of its own, without loops, so that they are monomorphic and an engine inlines them. Its
 * offsets and its reader are separate exports, so that a bundler drops them where they are unused.
 */
export function generateLayouts({ structs, constants }) {
  const generateWrite = (field) => `${getWriterName(field)}(view, address, ${field.offset}, fields.${field.name});`;
  const layouts = structs.map(
    ({ name, size, fields }) => `export const ${name}Layout = {
  size: ${size},
  write(view, address, fields) {\n    ${fields.map(generateWrite).join("\n    ")}\n  },
};
export const ${name}Offsets = { ${fields.map((field) => `${field.name}: ${field.offset}`).join(", ")} };
export const read${name} = (view, address) => ({\n  ${fields.map(generateRead).join(",\n  ")},\n});\n`,
  );
  const writerNames = new Set(structs.flatMap(({ fields }) => fields.map(getWriterName)));
  const values = Object.entries(constants).map(([name, value]) => `export const ${name} = ${value};\n`);
  const imports = Array.from(writerNames, (name) => `import { ${name} } from "./writers.js";\n`);
  return [...imports, ...values, ...layouts].join("") || "export {};\n";
}

/**
 * The TypeScript declarations of what `generateLayouts` exports. They spell out StructLayout, because its own
 * declaration file does not exist until tsc has run.
 */
export function generateLayoutDeclarations({ structs, constants }) {
  const declareField = ({ name, type }) => `${name}: ${type === "bool" ? "boolean" : "number"}`;
  const layouts = structs.map(
    ({ name, fields }) => `export interface ${name} { ${fields.map(declareField).join("; ")} }
export declare const ${name}Layout: {
  readonly size: number;
  write(view: DataView, address: number, fields: Partial<${name}>): void;
};
export declare const ${name}Offsets: Readonly<Record<keyof ${name}, number>>;
export declare function read${name}(view: DataView, address: number): ${name};\n`,
  );
  return [...Object.keys(constants).map((name) => `export declare const ${name}: number;\n`), ...layouts].join("");
}
