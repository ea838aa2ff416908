// uvu's `test` and `suite`, without two ways in which uvu skips the rest of a file and exits with 0: it discards an
// error thrown by a hook, and one thrown by its own formatter, which takes `error.details` for a string.
import { suite as createUvuSuite } from "uvu";

const wrapHandler = (handler) => async (context) => {
  try {
    await handler(context);
  } catch (error) {
    if (error instanceof Error && typeof error.details !== "object") throw error;
    throw Object.assign(new Error(error?.message ?? String(error)), { stack: error?.stack ?? "" });
  }
};

const wrapHookHandler = (handler) => async (context) => {
  try {
    await wrapHandler(handler)(context);
  } catch (error) {
    console.error("FAIL in a hook:", error);
    process.once("exit", () => (process.exitCode = 1));
    throw error;
  }
};

const wrapHook = (addHook) =>
  Object.assign((handler) => addHook(wrapHookHandler(handler)), {
    each: (handler) => addHook.each(wrapHookHandler(handler)),
  });

export function suite(suiteName) {
  const addTest = createUvuSuite(suiteName);
  return Object.assign((name, handler) => addTest(name, wrapHandler(handler)), addTest, {
    only: (name, handler) => addTest.only(name, wrapHandler(handler)),
    before: wrapHook(addTest.before),
    after: wrapHook(addTest.after),
  });
}

export const test = suite();
