// Pushes the last bars to a live stream, `BARS_PER_FRAME` at a time, and plots one asset's forecasts.
import { ReturnsModel } from "quantwasm";
import { drawPlot } from "../dist/report/browser/plots.js";
import { formatRate, formatTimestamp, createSignificantFormatter } from "../dist/report/format.js";
import { page, showError, showText } from "./page.js";

const REPLAYED_BARS = 480;
const BARS_PER_FRAME = 2;
/** The warm-up time budget of each frame, so that the page stays responsive. */
const WARMUP_BUDGET_MS = 12;

export class Replay {
  #frame;
  #steps;
  #forecasts = [];

  /** `saved` is the model's JSON text, and `bars` the panel to replay. */
  constructor(saved, bars) {
    Object.assign(this, { model: ReturnsModel.fromJSON(saved), bars });
    this.first = Math.max(0, bars.times.length - REPLAYED_BARS);
    const times = Array.from(bars.times.subarray(this.first));
    const series = [{ name: "Forecast", role: "model", values: times.map(() => null) }];
    this.plot = drawPlot(page.forecasts, { x: { label: "UTC", time: true, values: times }, unit: "%", series });
    page.asset.replaceChildren(...bars.assets.map((name) => new Option(name)));
    page.asset.selectedIndex = bars.assetIndices[bars.rowOffsets.at(-2)];
    page.asset.onchange = () => this.#drawForecasts();
    page.play.onclick = () => (this.#frame ? this.#pause("Resume") : this.#play());
    page.latest.textContent = "";
    showText(page["replay-error"]);
    this.#pause("Replay");
  }

  destroy() {
    this.#pause("Replay");
    this.plot.destroy();
  }

  #pause(label) {
    cancelAnimationFrame(this.#frame);
    this.#frame = undefined;
    page.play.textContent = label;
  }

  #play() {
    this.#steps ??= this.#replayBars();
    page.play.textContent = "Pause";
    showText(page["replay-error"]);
    const advanceFrame = () => {
      this.#frame = requestAnimationFrame(advanceFrame);
      try {
        if (!this.#steps.next().done) return;
      } catch (error) {
        page.latest.textContent = "";
        this.#drawForecasts();
        showError(page["replay-error"], error, `The replay stopped at the bar of ${formatTimestamp(this.time)}: `);
      }
      this.#steps = undefined;
      this.#pause("Replay");
    };
    advanceFrame();
  }

  /** Yields when a frame's work is done. */
  *#replayBars() {
    const { model, bars, first } = this;
    const stream = model.stream();
    const fields = new Set(["close", ...model.fields]);
    const pushStep = (step) => {
      const bar = { time: (this.time = bars.times[step]) };
      for (const field of fields) {
        // Without a prototype, "__proto__" is an ordinary asset name.
        const values = (bar[field] = Object.create(null));
        for (let row = bars.rowOffsets[step]; row < bars.rowOffsets[step + 1]; row++) {
          values[bars.assets[bars.assetIndices[row]]] = bars.fields[field][row];
        }
      }
      return stream.push(bar, { allowGap: true });
    };
    this.#forecasts = [];
    page.latest.textContent = "Warming up on earlier bars…";
    // Twice the warm-up, so that an asset with gaps is warm too.
    for (let step = Math.max(0, first - 2 * model.warmup); step < first; yield) {
      const deadline = performance.now() + WARMUP_BUDGET_MS;
      while (step < first && performance.now() < deadline) pushStep(step++);
    }
    this.totalPushMs = 0;
    for (let step = first; step < bars.times.length; step++) {
      const startTime = performance.now();
      this.#forecasts.push(pushStep(step));
      this.totalPushMs += performance.now() - startTime;
      if ((bars.times.length - 1 - step) % BARS_PER_FRAME) continue;
      this.#drawForecasts();
      yield;
    }
  }

  #drawForecasts() {
    const count = this.#forecasts.length;
    if (!count) return;
    const name = this.bars.assets[page.asset.selectedIndex];
    const [times] = this.plot.data;
    const values = times.map((_, k) => 100 * this.#forecasts[k]?.[name]);
    this.plot.setData([times, values.map((value) => (Number.isNaN(value) ? null : value))]);
    const latest = this.#forecasts[count - 1][name] ?? NaN;
    page.latest.textContent =
      `Bar ${count} of ${times.length}, ${formatTimestamp(times[count - 1])}: ` +
      `${Number.isNaN(latest) ? "no forecast, as the asset has no bar or too few" : formatRate(latest)}. ` +
      `A bar of all assets takes ${createSignificantFormatter(2)((1000 * this.totalPushMs) / count)} µs.`;
  }
}
