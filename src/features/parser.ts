// Parses the text of an expression with jsep, and adds source positions and a nesting limit.
import * as jsep from "jsep";
import { type ErrorCode, QuantwasmError } from "../core/errors.js";
import { formatCount, formatValue } from "../core/format.js";

export const EXPRESSION_LIMITS = { features: 5000, characters: 20_000, depth: 200, nodes: 50_000, window: 1_000_000 };

/** `position` is the index of a token's first character. Operators have none. */
export type Expression = { position?: number; isParenthesized?: boolean } & (
  | { type: "Literal"; value: unknown }
  | { type: "Identifier"; name: string }
  | { type: "UnaryExpression"; operator: string; argument: Expression }
  | { type: "BinaryExpression"; operator: string; left: Expression; right: Expression }
  | { type: "ConditionalExpression"; test: Expression; consequent: Expression; alternate: Expression }
  | { type: "CallExpression"; callee: Expression; arguments: Expression[] }
  | { type: "Compound"; body: Expression[] }
  | { type: "MemberExpression" | "ArrayExpression" | "SequenceExpression" | "ThisExpression" }
);

/** A character in the text of a feature. */
export interface SourceLocation {
  readonly feature: string;
  readonly position: number;
}

export function createExpressionError(
  { feature, position }: SourceLocation,
  reason: string,
  code: ErrorCode = "INVALID_EXPRESSION",
) {
  const message = `Feature ${formatValue(feature)}, character ${position + 1}: ${reason}`;
  return new QuantwasmError(code, message, { feature, position });
}

export function checkExpressionLimit(count: number, name: keyof typeof EXPRESSION_LIMITS, location: SourceLocation) {
  if (count <= EXPRESSION_LIMITS[name]) return;
  const unit = name === "depth" ? "levels of nesting" : name;
  throw createExpressionError(
    location,
    `the limit of ${formatCount(EXPRESSION_LIMITS[name])} ${unit} is exceeded.`,
    "LIMIT_EXCEEDED",
  );
}

/** The members of jsep's parser class that are used here. The package exports the class without a type. */
interface Jsep {
  readonly expr: string;
  readonly index: number;
  parse(): Expression;
  gobbleSpaces(): void;
  gobbleToken(): Expression | false;
  gobbleExpression(): Expression | false;
  throwError(message: string): never;
}

/** A subclass instead of jsep's hooks, which are global and would affect its other users in the program. */
class Parser extends (jsep as unknown as { Jsep: new (text: string) => Jsep }).Jsep {
  feature = "";
  private depth = 0;
  private expressionEnd = -1;

  override gobbleToken(): Expression | false {
    this.gobbleSpaces();
    const position = this.index;
    const token = this.limitDepth(() => super.gobbleToken());
    return token && Object.assign(token, { position, isParenthesized: this.expr[position] === "(" });
  }

  override gobbleExpression(): Expression | false {
    // jsep accepts a space in place of the comma between two arguments.
    if (this.index === this.expressionEnd && /[\w.'"(]/.test(this.expr[this.index] ?? ""))
      this.throwError("Expected an operator or a comma");
    const expression = this.limitDepth(() => super.gobbleExpression());
    if (expression) this.expressionEnd = this.index;
    return expression;
  }

  override throwError(message: string): never {
    const reason =
      this.index < this.expr.length ? message : `${message.replace(/ ""$/, " end")}, but the text ends here`;
    throw createExpressionError(
      { feature: this.feature, position: Math.min(this.index, this.expr.length) },
      `${reason}.`,
    );
  }

  private limitDepth<T>(parse: () => T): T {
    // One pair of parentheses enters both `gobbleToken` and `gobbleExpression`.
    checkExpressionLimit(++this.depth / 2 - 1, "depth", { feature: this.feature, position: this.index });
    const result = parse();
    this.depth--;
    return result;
  }
}

/** Parses `text`, which errors attribute to `feature`. */
export function parseExpression(text: string, feature: string): Expression {
  checkExpressionLimit(text.length, "characters", { feature, position: EXPRESSION_LIMITS.characters });
  return Object.assign(new Parser(text), { feature }).parse();
}
