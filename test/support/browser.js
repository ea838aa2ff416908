// Real browsers, on pages served from loopback. QUANTWASM_CHROMIUM and QUANTWASM_FIREFOX name programs not on PATH.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import sirv from "sirv";

/** The strictest content security policy under which a page can train. */
export const STRICT_CSP = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'";

/** The headers that make a page cross-origin isolated, which threads need. */
export const ISOLATION_HEADERS = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

function findExecutable(...names) {
  const candidates = process.env.PATH.split(delimiter).flatMap((directory) =>
    names.map((name) => join(directory, name)),
  );
  return candidates.find((path) => existsSync(path));
}

export const findChromium = () => process.env.QUANTWASM_CHROMIUM ?? findExecutable("chromium");

/** Launches a Playwright browser that can reach no host but 127.0.0.1. Close it when done. */
export function launchChromium() {
  const executablePath = findChromium();
  if (!executablePath) throw new Error("Install Chromium, or set QUANTWASM_CHROMIUM to its path.");
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath, args });
}

/** Launches a Puppeteer browser that resolves no host name. Playwright cannot drive a stock Firefox 153. */
export async function launchFirefox() {
  const executablePath = process.env.QUANTWASM_FIREFOX ?? findExecutable("firefox-esr", "firefox");
  if (!executablePath) throw new Error("Install Firefox 144 or later, or set QUANTWASM_FIREFOX to its path.");
  const { launch } = await import("puppeteer-core");
  return launch({ browser: "firefox", executablePath, extraPrefsFirefox: { "network.dns.disabled": true } });
}

/** Serves `directory` with `headers` on every response. Returns `{ url, close }`. */
export async function serveDirectory(directory, headers = {}) {
  const serveFiles = sirv(directory, { dev: true });
  const server = createServer((request, response) => {
    response.setHeaders(new Map(Object.entries(headers)));
    serveFiles(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}/`, close: () => server.close().closeAllConnections() };
}

/**
 * Opens `url` with Playwright's page `options`. Returns `{ page, errors }`, where `errors` collects uncaught errors
 * and console errors, which include violations of the content security policy.
 */
export async function openPage(browser, url, options) {
  const page = await browser.newPage(options);
  const errors = [];
  // The browser requests a favicon by itself. Firefox reports that violation as a page error, and Chromium on the console.
  const addError = (text, source = "") => `${source} ${text}`.includes("/favicon.ico") || errors.push(text);
  page.on("pageerror", (error) => addError(error.message));
  page.on("console", (message) => message.type() === "error" && addError(message.text(), message.location().url));
  await page.goto(url);
  return { page, errors };
}
