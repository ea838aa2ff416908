// Lowers the text of features to one graph of primitive operators.
import { AGGREGATE_FIRST, AGGREGATE_LAST, AGGREGATE_MAX, AGGREGATE_MIN, AGGREGATE_SUM } from "#wasm/features";
import { QuantwasmError } from "../core/errors.js";
import { formatValue, pluralize } from "../core/format.js";
import { formatSuggestion } from "../core/options.js";
import { formatInterval, getBucketStart, getCloseTime, HOUR, MINUTE, MONTH, parseInterval } from "../data/interval.js";
import { getAssetKey } from "../data/panel.js";
import { SUMMED_FIELD } from "../data/resample.js";
import { DAY } from "../data/time.js";
import { BINARY_OPERATORS, type Definition, FUNCTIONS, UNARY_OPERATORS } from "./functions.js";
import { Graph, type Input, type Node, type Timeframe } from "./graph.js";
import type { Operator } from "./operators.js";
import { checkExpressionLimit, createExpressionError, type Expression, EXPRESSION_LIMITS } from "./parser.js";
import { parseExpression, type SourceLocation } from "./parser.js";
import { type Schedule, scheduleGraph } from "./schedule.js";

/** Expression text by feature name. */
export type Features = Readonly<Record<string, string>>;

export interface CompileOptions {
  /** The bar length in milliseconds. Without it, the warm-up of `timeframe` and of session sums is NaN. */
  interval?: number;
  /** Named subexpressions, which features and later definitions use like fields. They are not computed unless used. */
  definitions?: Features;
  /** Fields that are constant for each asset, such as a market weight. Each function takes the asset's name. */
  assetFields?: Readonly<Record<string, (asset: string) => number>>;
}

/** Compiled features. It has no mutable state, so any number of engines can share it. */
export interface FeatureProgram extends Schedule {
  readonly names: readonly string[];
  /** The fields that the features read, and the assets that they name, each with its first use. */
  readonly fields: ReadonlyMap<string, SourceLocation>;
  readonly namedAssets: ReadonlyMap<string, SourceLocation>;
  /** Each feature's warm-up in bars. Infinity if it depends on the whole history. */
  readonly warmups: readonly number[];
  /** The maximum of `warmups`. */
  readonly warmup: number;
  /** The node of each definition in use, by name. */
  readonly definitionNodes: ReadonlyMap<string, Node>;
  /** The intervals of the `timeframe` calls, each with its first use. */
  readonly timeframes: ReadonlyMap<number, SourceLocation>;
}

type Argument = Node | string;

interface Scope {
  /** The arguments of the built-in definition that is being expanded. Undefined in the user's own text. */
  readonly arguments?: ReadonlyMap<string, Argument>;
  /** The definitions that this text may use. */
  readonly definitions: ReadonlyMap<string, Expression>;
  readonly timeframe?: Timeframe;
  readonly location: SourceLocation;
  readonly depth: number;
}

type ArgumentConstraint = [
  requirement: string,
  isValid: (value: number, getArgument: (name: string) => number) => boolean,
];

const isCount = (value: number, min: number, max = EXPRESSION_LIMITS.window) =>
  Number.isInteger(value) && value >= min && value <= max;
const WINDOW_RULE: ArgumentConstraint = ["an integer from 1 to 1,000,000", (value) => isCount(value, 1)];

/** The parameters that must be constants. `name` and `interval` are text, and any other parameter is a series. */
const PARAMETER_RULES: Readonly<Record<string, ArgumentConstraint>> = {
  n: WINDOW_RULE,
  fast: WINDOW_RULE,
  seedLength: WINDOW_RULE,
  slow: ["an integer from fast to 1,000,000", (value, getArgument) => isCount(value, getArgument("fast"))],
  periods: ["an integer from 0 to 1,000,000, since no feature can read the future", (value) => isCount(value, 0)],
  minPeriods: ["an integer from 1 to n", (value, getArgument) => isCount(value, 1, getArgument("n"))],
  ddof: ["0 or 1", (value) => value === 0 || value === 1],
  level: ["a number from 0 to 1", (value) => value >= 0 && value <= 1],
  alpha: ["above 0 and at most 1", (value) => value > 0 && value <= 1],
};

const TIME_FUNCTIONS: Readonly<Record<string, (time: number) => number>> = {
  hourOfDay: (time) => Math.floor((time - getBucketStart(time, DAY)) / HOUR),
  minuteOfDay: (time) => Math.floor((time - getBucketStart(time, DAY)) / MINUTE),
  // 1970-01-01 was a Thursday.
  dayOfWeek: (time) => (((Math.floor(time / DAY) + 4) % 7) + 7) % 7,
  _day: (time) => Math.floor(time / DAY),
};

/** Functions that `Compiler.expandIntrinsic` implements. */
const INTRINSICS = ["timeframe(interval, x)", "field(name)", "isAsset(name)", "_barsPerDay()", "_withWindow(x, y, z)"];
const AGGREGATIONS = new Map([
  ["open", AGGREGATE_FIRST],
  ["high", AGGREGATE_MAX],
  ["low", AGGREGATE_MIN],
]);
const FLAG_BUCKETS: Operator = { kernel: "flagBuckets", kind: "recurrence", variableCount: 4 };
const AGGREGATE_BARS: Operator = { kernel: "aggregateBars", kind: "recurrence", variableCount: 1 };
const HOLD_LAST_VALUE: Operator = {
  kernel: "holdLastValue",
  kind: "recurrence",
  variableCount: 1,
  shift: "equivariant",
};

interface Signature {
  readonly text: string;
  readonly parameters: readonly (readonly [name: string, defaultText?: string])[];
  /** Whether a binary function also takes more arguments, and is applied from left to right. */
  readonly isVariadic: boolean;
  readonly definition?: Definition;
}

const SIGNATURES = new Map(
  [...Object.keys(FUNCTIONS), ...INTRINSICS, ...Object.keys(TIME_FUNCTIONS).map((name) => `${name}()`)].map((text) => {
    const [name, ...parts] = text.split(/\(|, |\)/).filter(Boolean);
    const parameters = parts.filter((part) => part !== "...").map((part) => part.split(" = ") as [string, string?]);
    const signature: Signature = { text, parameters, isVariadic: parts.includes("..."), definition: FUNCTIONS[text] };
    return [name, signature];
  }),
);
const parsedDefinitions = new Map<string, Expression>();

class Compiler {
  readonly graph = new Graph();
  readonly fields = new Map<string, SourceLocation>();
  readonly namedAssets = new Map<string, SourceLocation>();
  readonly timeframes = new Map<number, SourceLocation>();
  /** The node of each definition, by name and timeframe. */
  readonly definitionNodes = new Map<string, Node>();

  constructor(private readonly options: CompileOptions) {}

  lowerSeries(expression: Expression, scope: Scope): Node {
    return this.requireSeries(this.lowerExpression(expression, scope), this.enterScope(expression, scope));
  }

  private enterScope({ position }: Expression, scope: Scope): Scope {
    if (scope.arguments) return scope;
    const location = position === undefined ? scope.location : { feature: scope.location.feature, position };
    checkExpressionLimit(scope.depth, "depth", location);
    checkExpressionLimit(this.graph.size, "nodes", location);
    return { ...scope, location, depth: scope.depth + 1 };
  }

  private requireSeries(argument: Argument, { location }: Scope): Node {
    if (typeof argument !== "string") return argument;
    throw createExpressionError(
      location,
      `expected a number, not the text ${formatValue(argument)}. Write a field's name without quotes.`,
    );
  }

  private lowerExpression(expression: Expression, outerScope: Scope): Argument {
    const scope = this.enterScope(expression, outerScope);
    switch (expression.type) {
      case "Literal": {
        const { value } = expression;
        return typeof value === "string" ? value : this.graph.addConstant(Number(value ?? NaN));
      }
      case "Identifier":
        return scope.arguments?.get(expression.name) ?? this.lowerName(expression.name, scope);
      case "UnaryExpression":
        return this.applyOperator(
          UNARY_OPERATORS,
          expression.operator,
          scope,
          this.lowerSeries(expression.argument, scope),
        );
      case "BinaryExpression":
        return this.lowerBinaryChain(expression, scope);
      case "ConditionalExpression": {
        const test = this.lowerSeries(expression.test, scope);
        const { consequent, alternate } = expression;
        if (scope.arguments && test.value !== undefined)
          return this.lowerExpression(test.value ? consequent : alternate, scope);
        return this.expandText("_choose(x, y, z)", scope, {
          x: test,
          y: this.lowerSeries(consequent, scope),
          z: this.lowerSeries(alternate, scope),
        });
      }
      case "CallExpression":
        if (expression.callee.type === "Identifier")
          return this.lowerCall(expression.callee.name, expression.arguments, scope);
    }
    const isEmpty = expression.type === "Compound" && !expression.body.length;
    const reason = isEmpty
      ? "the expression is empty."
      : "expected one expression of numbers, fields, operators and function calls. For an earlier bar, write lag(x, 1).";
    throw createExpressionError(scope.location, reason);
  }

  /** Iterates over left operands, so that a long sum does not count as nesting. */
  private lowerBinaryChain(expression: Expression, scope: Scope): Node {
    const chain = [];
    for (; expression.type === "BinaryExpression"; expression = expression.left) chain.push(expression);
    let result = this.lowerSeries(expression, scope);
    for (const { operator, left, right } of chain.reverse()) {
      if (operator === "**" && left.type === "UnaryExpression" && !left.isParenthesized) {
        throw createExpressionError(
          this.enterScope(left, scope).location,
          "-x ** y is ambiguous. Write -(x ** y) or (-x) ** y.",
        );
      }
      const y = this.lowerSeries(right, scope);
      const rightScope = this.enterScope(right, scope);
      const power = operator === "**" && y.value !== undefined ? this.expandPower(result, y.value, scope) : undefined;
      result = power ?? this.applyOperator(BINARY_OPERATORS, operator, rightScope, result, y);
    }
    return result;
  }

  /** Expands a square root, or an integer power by binary exponentiation. Returns undefined for any other `exponent`. */
  private expandPower(x: Node, exponent: number, scope: Scope): Node | undefined {
    if (exponent === 0.5) return this.expandText("sqrt(x)", scope, { x });
    if (!isCount(Math.abs(exponent), 1)) return undefined;
    if (exponent < 0) return this.expandText("1 / x", scope, { x: this.expandPower(x, -exponent, scope)! });
    if (exponent === 1) return x;
    return this.expandText(exponent % 2 ? "y * y * x" : "y * y", scope, {
      x,
      y: this.expandPower(x, exponent >> 1, scope)!,
    });
  }

  private applyOperator(table: Features, operator: string, scope: Scope, x: Node, y = x): Node {
    if (table[operator]) return this.expandText(table[operator], scope, { x, y });
    const advice =
      { "^": "Use ** for a power.", "??": "Use fillMissing(x, y)." }[operator] ??
      `The operators are ${Object.keys(table).join(" ")}.`;
    throw createExpressionError(scope.location, `the operator ${operator} is not supported. ${advice}`);
  }

  /** Lowers the `text` of a built-in definition, in which `values` are the arguments. */
  private expandText(text: string, scope: Scope, values: Record<string, Argument>): Node {
    const expression = parsedDefinitions.getOrInsertComputed(text, () => parseExpression(text, text));
    return this.lowerExpression(expression, { ...scope, arguments: new Map(Object.entries(values)) }) as Node;
  }

  private lowerName(name: string, scope: Scope): Node {
    const definition = !scope.arguments && scope.definitions.get(name);
    if (!definition)
      return name === "NaN" || name === "Infinity"
        ? this.graph.addConstant(Number(name))
        : this.lowerField(name, scope);
    return this.definitionNodes.getOrInsertComputed(
      scope.timeframe ? `${name} ${scope.timeframe.interval}` : name,
      () => {
        const entries = [...scope.definitions];
        const definitions = new Map(
          entries.slice(
            0,
            entries.findIndex(([key]) => key === name),
          ),
        );
        return this.lowerSeries(definition, { ...scope, definitions, location: { feature: name, position: 0 } });
      },
    );
  }

  private lowerField(name: string, scope: Scope): Node {
    const { assetFields = {} } = this.options;
    if (Object.hasOwn(assetFields, name))
      return this.lowerInput(`asset ${name}`, { computeFromAsset: assetFields[name] }, scope);
    this.fields.getOrInsert(name, scope.location);
    return this.lowerInput(
      `field ${name}`,
      { field: name },
      scope,
      SUMMED_FIELD.test(name) ? AGGREGATE_SUM : AGGREGATIONS.get(name),
    );
  }

  /** Adds an input. Within a timeframe, its values are aggregated by the method `parameter`. */
  private lowerInput(key: string, input: Input, { timeframe }: Scope, parameter = AGGREGATE_LAST): Node {
    const node = this.graph.addInput(key, input);
    return timeframe ? this.graph.addOperation(AGGREGATE_BARS, [node, timeframe.flags], { parameter }) : node;
  }

  private lowerCall(name: string, expressions: Expression[], scope: Scope): Node {
    const { location } = scope;
    const signature = name[0] !== "_" || scope.arguments ? SIGNATURES.get(name) : undefined;
    if (!signature) {
      const names = [...SIGNATURES.keys()].filter((other) => other[0] !== "_");
      const match = names.find((other) => other.toLowerCase() === name.toLowerCase().replaceAll("_", ""));
      throw createExpressionError(
        location,
        `there is no function ${formatValue(name)}. ${formatSuggestion(match ?? name, names)}`,
      );
    }
    const { text, parameters, isVariadic, definition } = signature;
    if ((expressions.length > parameters.length && !isVariadic) || parameters[expressions.length]?.length === 1) {
      throw createExpressionError(
        location,
        `${name} cannot take ${pluralize(expressions.length, "argument")}. Its signature is ${text}.`,
      );
    }
    const values: Record<string, Argument> = {};
    for (const [index, [parameter, defaultText]] of parameters.entries()) {
      const expression = expressions[index];
      if (name === "timeframe" && parameter === "x")
        return this.lowerTimeframe(values.interval as string, expression, scope);
      values[parameter] = expression
        ? this.lowerExpression(expression, scope)
        : this.expandText(defaultText!, scope, values);
      this.checkArgument(text, parameter, values, expression ? this.enterScope(expression, scope) : scope);
    }
    if (definition === undefined) return this.expandIntrinsic(name, values, scope);
    if (typeof definition === "string") return this.expandText(definition, scope, values);
    if (definition.kind === "cross" && scope.timeframe) {
      throw createExpressionError(
        location,
        "a cross-asset function cannot be inside timeframe(). Apply it to the result of timeframe().",
      );
    }
    const getConstant = (parameter: string) => (values[parameter] as Node | undefined)?.value;
    const inputs = parameters
      .filter(([parameter]) => !PARAMETER_RULES[parameter])
      .map(([parameter]) => values[parameter] as Node);
    const node = this.graph.addOperation(definition, inputs, {
      length: getConstant("n"),
      minPeriods: Math.max(
        getConstant("minPeriods") ?? getConstant("n") ?? 0,
        definition.minCount ?? 0,
        (getConstant("ddof") ?? 0) + 1,
      ),
      parameter: getConstant("ddof") ?? getConstant("level") ?? getConstant("alpha"),
      timeframe: scope.timeframe,
    });
    const extraArguments = expressions.slice(parameters.length);
    return extraArguments.reduce(
      (x, next) => this.expandText(`${name}(x, y)`, scope, { x, y: this.lowerSeries(next, scope) }),
      node,
    );
  }

  private checkArgument(signature: string, parameter: string, values: Record<string, Argument>, scope: Scope): void {
    const argument = values[parameter];
    const isText = parameter === "name" || parameter === "interval";
    if (!isText && !PARAMETER_RULES[parameter]) return void this.requireSeries(argument, scope);
    const [requirement, isValid] = PARAMETER_RULES[parameter] ?? ["text in quotes"];
    const value = typeof argument === "string" ? argument : argument.value;
    const getArgument = (name: string) => (values[name] as Node).value!;
    if (isText ? typeof value === "string" : typeof value === "number" && isValid(value, getArgument)) return;
    const actual = value === undefined ? "a series" : formatValue(value);
    const advice = /^(min|max)\(/.test(signature) ? " To compare two values, use least(x, y) or greatest(x, y)." : "";
    throw createExpressionError(
      scope.location,
      `in ${signature}, ${parameter} must be ${requirement}, not ${actual}.${advice}`,
    );
  }

  private expandIntrinsic(name: string, values: Record<string, Argument>, scope: Scope): Node {
    const frameInterval = scope.timeframe?.interval;
    if (name === "field") return this.lowerField(values.name as string, scope);
    if (name === "_barsPerDay")
      return this.graph.addConstant(Math.ceil(DAY / (frameInterval ?? this.options.interval ?? NaN)));
    if (name === "_withWindow") {
      // x depends on the last z values of y, which is not what its operators imply.
      const { x, y, z } = values as Record<string, Node>;
      if (x !== y) x.lookback = y.lookback + z.value! - 1;
      return x;
    }
    if (name === "isAsset") {
      const key = getAssetKey(values.name as string);
      this.namedAssets.getOrInsert(values.name as string, scope.location);
      return this.lowerInput(`is ${key}`, { computeFromAsset: (asset) => Number(getAssetKey(asset) === key) }, scope);
    }
    const computeFromTime = (time: number, interval: number) =>
      TIME_FUNCTIONS[name](frameInterval ? getBucket(time, interval, frameInterval) : time);
    return this.lowerInput(`${name} ${frameInterval}`, { computeFromTime }, scope);
  }

  private lowerTimeframe(text: string, expression: Expression, scope: Scope): Node {
    const { graph, options } = this;
    const interval = parseInterval(text);
    if (scope.timeframe) throw createExpressionError(scope.location, "timeframe() cannot be inside timeframe().");
    if (!Number.isSafeInteger(interval) || interval > 1000 * DAY) {
      throw createExpressionError(
        scope.location,
        `the interval must be a length such as '4h' or '1d', not ${formatValue(text)}.`,
      );
    }
    this.timeframes.getOrInsert(interval, scope.location);
    const buckets = graph.addInput(`bucket ${interval}`, {
      computeFromTime: (time, source) => getBucket(time, source, interval),
    });
    const endsBucket = graph.addInput(`ends ${interval}`, {
      computeFromTime: (time, source) =>
        Number(getCloseTime(time, source) >= getCloseTime(getBucket(time, source, interval), interval)),
    });
    const timeframe = { interval, flags: graph.addOperation(FLAG_BUCKETS, [buckets, endsBucket]) };
    const value = this.lowerSeries(expression, { ...scope, timeframe });
    const node = graph.addOperation(HOLD_LAST_VALUE, [value, timeframe.flags], { timeframe });
    // The longer bars of the look-back, the last complete one, and the incomplete one after it.
    node.lookback =
      (value.lookback + 2) * Math.ceil((interval === MONTH ? 31 * DAY : interval) / (options.interval ?? NaN)) - 1;
    return node;
  }
}

/** Returns the open of the longer bar in which the source bar at `time` closes. `sourceInterval` may be NaN. */
function getBucket(time: number, sourceInterval: number, interval: number): number {
  return getBucketStart(
    sourceInterval ? getCloseTime(time, sourceInterval) - Math.min(1, sourceInterval / 2) : time,
    interval,
  );
}

/**
 * Compiles features to one program with shared subexpressions.
 * @throws {QuantwasmError} `INVALID_EXPRESSION` or `LIMIT_EXCEEDED`, with the `feature` and the `position` in its text;
 * `INVALID_ARGUMENT` if `features` is not a record of strings.
 */
export function compileFeatures(features: Features, options: CompileOptions = {}): FeatureProgram {
  const entries = typeof features === "object" && !Array.isArray(features) ? Object.entries(features ?? {}) : [];
  const invalidEntry = entries.find(([, text]) => typeof text !== "string");
  if (!entries.length || invalidEntry) {
    const actual = invalidEntry ? `; ${formatValue(invalidEntry[0])} is ${formatValue(invalidEntry[1])}` : "";
    const message = `features must be a record of expression text by name, such as { rsi: "rsi(close, 14)" }${actual}.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "features", feature: invalidEntry?.[0] });
  }
  checkExpressionLimit(entries.length, "features", { feature: entries.at(-1)![0], position: 0 });
  const compiler = new Compiler(options);
  const definitions = new Map(
    Object.entries(options.definitions ?? {}).map(([name, text]) => [name, parseExpression(text, name)]),
  );
  const outputs = entries.map(([feature, text]) =>
    compiler.lowerSeries(parseExpression(text, feature), { definitions, location: { feature, position: 0 }, depth: 0 }),
  );
  const warmups = outputs.map(({ lookback, drift }) => (drift ? Infinity : lookback + 1));
  const { graph, fields, namedAssets, timeframes, definitionNodes } = compiler;
  const names = entries.map(([name]) => name);
  const program = {
    ...scheduleGraph(graph, outputs),
    names,
    fields,
    namedAssets,
    timeframes,
    definitionNodes,
    warmups,
    warmup: Math.max(...warmups),
  };
  checkTimeframes(program, options.interval);
  return program;
}

/** Throws `INTERVAL_MISMATCH` unless each timeframe of `program` is a multiple of `interval`, if that is known. */
export function checkTimeframes({ timeframes }: FeatureProgram, interval = NaN): void {
  for (const [length, location] of timeframes) {
    if (!((length === MONTH && interval !== MONTH ? DAY : length) % interval > 0)) continue;
    const reason = `the timeframe ${formatInterval(length)} is not a multiple of the bars' interval, ${formatInterval(interval)}.`;
    throw createExpressionError(location, reason, "INTERVAL_MISMATCH");
  }
}
