// The playground and the report's file, end to end, in Chromium.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { ReturnsModel, simulateMarket } from "quantwasm";
import { writeTable } from "quantwasm/files";
import { reportHtml } from "quantwasm/report";
import { suite } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { MARKUP_NAMES, createMarkupResults, renameColumns } from "../report/support.js";
import { launchChromium, openPage } from "../support/browser.js";
import { createTempDirectory } from "../support/cli.js";

const SERVE = fileURLToPath(new URL("../../playground/serve.js", import.meta.url));
const MOBILE_OPTIONS = { viewport: { width: 360, height: 740 }, colorScheme: "dark" };

const test = suite("playground");
const directory = createTempDirectory();
let browser, server, url;

test.before(async () => {
  server = spawn(process.execPath, [SERVE, "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => server.kill());
  const [line] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
  [url] = /http:\/\/127\.0\.0\.1:\d+\//.exec(line);
  browser = await launchChromium();
});

test.after(async () => {
  server.kill();
  await browser?.close();
});

const clickButton = (page, name) => page.getByRole("button", { name, exact: true }).click();
const waitForText = (page, selector, hasText) => page.locator(selector, { hasText }).waitFor();

async function downloadText(page, button) {
  const [download] = await Promise.all([page.waitForEvent("download"), clickButton(page, button)]);
  return readFileSync(await download.path(), "utf8");
}

/** Drags files or directories from the disk onto the page. */
async function dropFiles(page, files) {
  const session = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", {
      type,
      x: 100,
      y: 100,
      data: { items: [], files, dragOperationsMask: 1 },
    });
  }
}

/** Asserts that every canvas is painted, nothing overflows the viewport, and no name was parsed as HTML. */
async function assertDrawn(page) {
  const state = await page.evaluate(async () => {
    await new Promise(requestAnimationFrame);
    const isPainted = (canvas) =>
      canvas?.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
    const plots = Array.from(document.querySelectorAll("[data-plot]"), (plot) =>
      isPainted(plot.querySelector("canvas")),
    );
    return {
      painted: plots.length > 0 && plots.every(Boolean),
      overflow: document.documentElement.scrollWidth - innerWidth,
      injected: document.querySelectorAll("main :is(img, script)").length,
    };
  });
  assert.equal(state, { painted: true, overflow: 0, injected: 0 });
}

test("cancel, train, read, replay and download, with no data sent", async () => {
  const { page, errors } = await openPage(browser, url);
  const requests = [];
  page.context().on("request", (request) => requests.push(`${request.method()} ${request.url()}`));
  assert.ok(await page.evaluate(() => crossOriginIsolated));

  await page.fill("[name=bars]", "100000");
  await clickButton(page, "Train");
  await waitForText(page, "#status", /Fit \d+ of/);
  await clickButton(page, "Cancel");
  await waitForText(page, "#status", "Training was cancelled.");
  assert.not.ok(await page.isVisible("#results"));

  await page.fill("[name=assets]", "4");
  await page.fill("[name=bars]", "3000");
  await clickButton(page, "Train");
  await waitForText(page, "#status", "Trained in");
  await page.fill("#fee", "0.02");
  await page.press("#fee", "Enter");
  await waitForText(page, "#report", /Return after a 0\.02% fee/);
  await assertDrawn(page);

  const market = simulateMarket({ assets: 4, bars: 3000 });
  const model = ReturnsModel.train(market);
  const source = await page.textContent("#report header strong");
  assert.match(source, "simulated");
  assert.ok((await downloadText(page, "Download model")) === JSON.stringify(model), "Node trains the same model");
  assert.ok((await downloadText(page, "Download report")) === reportHtml(model, { fee: 0.0002, source }), "and report");

  await clickButton(page, "Replay");
  await waitForText(page, "#latest", "Bar 480 of 480");
  const { asset, prediction } = model.predict(market);
  const [, shown] = /: (\S+)%/.exec(await page.textContent("#latest"));
  assert.is(Number(shown.replace("−", "-")), Number((100 * prediction[asset.lastIndexOf("SIM1")]).toPrecision(3)));

  assert.equal(errors, []);
  const sent = requests.filter((line) => !/^GET [\w-]+\.(js|svg)$/.test(line.replace(url, "")));
  assert.equal(sent, []);
  assert.is(await page.evaluate(() => fetch("main.js").catch(() => "refused")), "refused");
  await page.close();
});

test("an error names an invalid file, and a dropped directory with markup in its names trains, at a mobile viewport", async () => {
  const bars = join(directory, "bars");
  mkdirSync(bars);
  await writeTable(join(bars, "<img src=x>.arrow"), renameColumns(simulateMarket({ assets: 4, bars: 2000 }), ["time"]));
  writeFileSync(join(bars, "README.md"), "# Not bars\n");
  writeFileSync(join(directory, "bad.csv"), "time,close\n2024-01-01,1\n2024-01-02,<b>2</b>\n");

  const { page, errors } = await openPage(browser, url, MOBILE_OPTIONS);
  await page.setInputFiles("#files", join(directory, "bad.csv"));
  await waitForText(page, "#bars-error", /bad\.csv.*<b>2<\/b>/);

  await dropFiles(page, [bars]);
  await waitForText(page, "#chosen", "2 files");
  await page.selectOption("[name=models]", "linear");
  await clickButton(page, "Train");
  await waitForText(page, "#status", "Trained in");
  assert.not.ok(await page.isVisible("#bars-error"));
  assert.ok((await page.locator("#report bdi").allTextContents()).includes(MARKUP_NAMES[0]));
  await page.selectOption("#asset", "__proto__");
  await clickButton(page, "Replay");
  await waitForText(page, "#latest", /\d%/);
  await assertDrawn(page);
  assert.equal(errors, []);
  await page.close();
});

/** Writes a wide table of closes as CSV, and returns its path. */
function writeCsv(name, table, encoding) {
  const columns = Object.values(table);
  const rows = Array.from(table.time, (_, row) => columns.map((column) => column[row]).join());
  writeFileSync(join(directory, name), [Object.keys(table), ...rows].join("\n").replaceAll("NaN", ""), encoding);
  return join(directory, name);
}

const simulateBars = (options) => simulateMarket({ assets: 3, bars: 1500, gaps: false, ...options });

/** Adds a test whose `handler` receives a new page, set to train a small linear model. The page must log no error. */
function testPage(title, handler, expectedErrors = []) {
  test(title, async () => {
    const { page, errors } = await openPage(browser, url);
    await page.fill("[name=assets]", "3");
    await page.fill("[name=bars]", "1500");
    await page.selectOption("[name=models]", "linear");
    await handler(page);
    assert.equal(
      errors.map((error) => error.split("\n")[0]),
      expectedErrors,
    );
    await page.close();
  });
}

async function runTraining(page, status = "Trained in") {
  await clickButton(page, "Train");
  await waitForText(page, "#status", status);
}

async function setReadingOption(page, name, value) {
  await page.fill(`[name=${name}]`, value);
  await page.locator(`[name=${name}]`).blur();
}

const listTexts = (page, selector) => page.locator(selector).allTextContents();
const getSelectedText = (page) =>
  page.$eval("#features", ({ value, selectionStart, selectionEnd }) => value.slice(selectionStart, selectionEnd));

testPage("the editor underlines each line's error, selects it on a click, and blocks training", async (page) => {
  const lines = ["a = rsi(clse, 14)", "# a comment", "  b =  1 + meen(close, 5)", "c = mean(close,", "a = 1", "<b>x"];
  await page.fill("#features", [...lines, "d = asset('SIM9', close)", "ok = close"].join("\n"));
  assert.equal(await listTexts(page, "#marks mark"), ["clse", "meen", "", "a", "<", "asset"]);
  assert.is(await page.textContent("#marks"), `${await page.inputValue("#features")}\n`);
  const messages = await listTexts(page, "#feature-errors button");
  assert.is(messages[0], 'Line 1, column 9: the bars have no field "clse". Did you mean "close"?');
  assert.match(messages[1], /^Line 3, column 12: .*"meen"/);
  assert.match(messages[2], /^Line 4, column 16: .*ends here/);
  assert.match(messages[3], /^Line 5, column 1: .*already used/);
  await clickButton(page, messages[1]);
  assert.is(await getSelectedText(page), "meen");
  await clickButton(page, "Train");
  assert.match(await page.textContent("#status"), "Training runs in a Web Worker");

  await page.fill("#features", "drift = cumulativeSum(close)");
  await runTraining(page, "a feature has an error");
  assert.match(await page.textContent("#feature-errors"), /^Line 1, column 9: .*would differ live/);
  assert.is(await getSelectedText(page), "cumulativeSum");
});

testPage("the editor's features are checked against a file's fields, trained as in Node and replayed", async (page) => {
  const { time, SIM1: close } = simulateBars();
  const bars = { time, close, volume: time.map((_, step) => 1 + ((step * 37) % 101)) };
  const features = { activity: "volume / mean(volume, 20)", strength: "rsi(close, 14)" };
  await page.fill("#features", `activity = ${features.activity}\nstrength=${features.strength} `);
  assert.equal(await listTexts(page, "#marks mark"), ["volume"]);
  await page.setInputFiles("#files", writeCsv("asset.csv", bars));
  await waitForText(page, "#feature-status", "2 features");
  await page.selectOption("[name=target]", "raw");
  await page.uncheck("[name=defaultFeatures]");
  await runTraining(page);
  const model = ReturnsModel.train(bars, { features, defaultFeatures: false, target: "raw", models: ["linear"] });
  assert.ok((await downloadText(page, "Download model")) === JSON.stringify(model), "Node trains the same model");
  await clickButton(page, "Replay");
  await waitForText(page, "#latest", /\d%/);

  // The example named "strength" is skipped.
  await clickButton(page, "Add examples");
  await waitForText(page, "#feature-status", "4 features");
});

testPage("after a failed or cancelled run, the report and downloads are marked as an earlier run's", async (page) => {
  await runTraining(page);
  const saved = await downloadText(page, "Download model");
  await page.fill("[name=horizon]", "5000");
  await waitForText(page, "#outdated", "The form has changed");
  await runTraining(page, "Training failed");
  await waitForText(page, "#outdated", /Training failed.*earlier run/);
  assert.match(await page.textContent("#error"), /"Horizon, in bars" or "Window, in bars"/);
  assert.is(await page.getByRole("button", { name: /^Download (model|report)/ }).count(), 0);
  const [download] = await Promise.all([page.waitForEvent("download"), clickButton(page, "Download earlier model")]);
  assert.is(download.suggestedFilename(), "earlier-model.json");
  assert.ok(readFileSync(await download.path(), "utf8") === saved, "the earlier model is kept");

  await page.fill("[name=horizon]", "15");
  await page.fill("[name=bars]", "200000");
  await clickButton(page, "Train");
  await clickButton(page, "Cancel");
  await waitForText(page, "#outdated", /cancelled.*earlier run/);

  await page.fill("[name=bars]", "1500");
  await runTraining(page);
  assert.not.ok(await page.isVisible("#outdated"));
  assert.ok((await downloadText(page, "Download model")) === saved);
});

testPage("a file can be browsed to again after another is dropped", async (page) => {
  const firstPath = writeCsv("first.csv", simulateBars());
  await page.setInputFiles("#files", firstPath);
  await waitForText(page, "#summary", "SIM3");
  // The browser's file dialog fires no event for the input's current selection, although Playwright does.
  assert.is(await page.inputValue("#files"), "");
  await dropFiles(page, [writeCsv("second.csv", simulateBars({ assets: 4 }))]);
  await waitForText(page, "#summary", "SIM4");
  await page.setInputFiles("#files", firstPath);
  await waitForText(page, "#summary", "3: SIM1, SIM2, SIM3");
  assert.is(await page.textContent("#chosen"), "1 file: first.csv");
});

testPage("a dropped file shows its assets, span and findings at once, and clears earlier errors", async (page) => {
  await page.check("[value=files]");
  await runTraining(page, "Training failed");
  await waitForText(page, "#error", "Drop some bar files");
  await dropFiles(page, [writeCsv("text.csv", { time: [1.7e12, 1.8e12], close: ["1", "x"] })]);
  await waitForText(page, "#bars-error", /text\.csv.*"x"/);
  assert.not.ok(await page.isVisible("#error"));
  await runTraining(page, "the files could not be read");

  const bars = simulateBars();
  bars.SIM2[720] *= 10;
  await dropFiles(page, [writeCsv("tick.csv", bars)]);
  await waitForText(page, "#summary", /Bad ticks, replaced: SIM2 at 2024-01-01T12:00/);
  assert.equal((await listTexts(page, "#summary dd")).slice(0, 3), [
    "3: SIM1, SIM2, SIM3",
    "2024-01-01 to 2024-01-02 00:59 UTC",
    "4,500, at an interval of 1m",
  ]);
  assert.not.ok(await page.isVisible("#bars-error"));
});

testPage("an error names and unfolds a reading option, which is cleared for the next file", async (page) => {
  const { time, SIM1, SIM2 } = simulateBars();
  await dropFiles(page, [writeCsv("utf16.csv", { time, Nestlé: SIM1, Other: SIM2 }, "utf16le")]);
  await waitForText(page, "#bars-error", 'say so with "Encoding"');
  await setReadingOption(page, "encoding", "none");
  await waitForText(page, "#bars-error", /^"Encoding" must be/);
  await setReadingOption(page, "encoding", "utf-16le");
  await waitForText(page, "#summary", "Nestlé");
  await page.click("#reading summary");
  assert.is(await page.innerText("#reading"), "Reading options Encoding: utf-16le");

  await dropFiles(page, [writeCsv("unicode.csv", { time, Hermès: SIM1, Other: SIM2 })]);
  await waitForText(page, "#summary", "Hermès");
  await waitForText(page, "#cleared", "Encoding: utf-16le");
  assert.is(await page.innerText("#reading"), "Reading options");
});

testPage("the replay names a bar that the stream rejects, and can start again", async (page) => {
  const bars = simulateBars({ interval: 3_600_000 });
  for (let step = 1040; step < bars.time.length; step++) bars.time[step] += 1_800_000;
  await dropFiles(page, [writeCsv("shifted.csv", bars)]);
  await waitForText(page, "#summary", "SIM3");
  await runTraining(page);
  await clickButton(page, "Replay");
  await waitForText(page, "#replay-error", /stopped at the bar of 2024-02-13 08:30.*a bar every 1h/);
  assert.match(await page.textContent("#latest"), "Bar 20 of 480");
  assert.is(await page.textContent("#play"), "Replay");
});

testPage(
  "a download needs no server, and a failed one shows its cause",
  async (page) => {
    await runTraining(page);
    await page.context().setOffline(true);
    assert.match(await downloadText(page, "Download report"), /^<!doctype html>/i);
    await page.evaluate(() => {
      URL.createObjectURL = () => {
        throw new Error("Out of memory");
      };
    });
    for (const name of ["model", "report"]) {
      await clickButton(page, `Download ${name}`);
      await waitForText(page, "#download-error", new RegExp(`Cannot download ${name}\\.\\w+: Out of memory`));
    }
  },
  ["Error: Out of memory", "Error: Out of memory"],
);

testPage("after Back, the form shows one source, and the restored features are checked", async (page) => {
  await page.setInputFiles("#files", writeCsv("back.csv", simulateBars()));
  await page.click("#reading summary");
  await setReadingOption(page, "encoding", "utf-8");
  await page.fill("#features", "a = meen(close, 5)");
  await page.goto(`${url}icon.svg`);
  await page.goBack();
  await waitForText(page, "#marks mark", "meen");
  assert.ok(await page.isChecked("[value=files]"));
  assert.equal([await page.isVisible("#simulated"), await page.isVisible("#reading")], [false, true]);
  assert.match(await page.textContent("#chosen"), "Drop bar files");
  assert.is(await page.inputValue("[name=encoding]"), "");
});

testPage("an invalid fee shows an error and disables the report's download", async (page) => {
  await runTraining(page);
  for (const fee of ["-1", "", "2"]) {
    await page.fill("#fee", fee);
    await page.press("#fee", "Enter");
    await waitForText(page, "#fee-error", "Enter a fee from 0% to 1%. The report below is still at 0.05%.");
    assert.ok(await page.isDisabled("#save-report"));
  }
  await page.fill("#fee", "0.1");
  assert.match(await downloadText(page, "Download report"), "Return after a 0.1% fee");
  assert.not.ok(await page.isVisible("#fee-error"));
});

test("each pipeline's report renders from a file at a mobile viewport, with markup in names escaped", async () => {
  for (const [name, result] of Object.entries(createMarkupResults())) {
    const path = join(directory, `${name}.html`);
    writeFileSync(path, reportHtml(result));
    const { page, errors } = await openPage(browser, pathToFileURL(path).href, MOBILE_OPTIONS);
    await assertDrawn(page);
    const overflowingTexts = await page.$$eval(".card, .blocks > div", (elements) =>
      elements.filter((element) => element.scrollWidth > element.clientWidth + 1).map(({ textContent }) => textContent),
    );
    assert.equal(overflowingTexts, [], name);
    const labels = await page.locator("bdi").allTextContents();
    assert.ok(labels.includes(MARKUP_NAMES[0]) || labels.includes(MARKUP_NAMES[1]), name);
    assert.equal(errors, [], name);
    await page.close();
  }
});

test.run();
