// The last trained model: its report, downloads and replay.
import { reportHtml } from "quantwasm/report";
import { drawPlots } from "../dist/report/browser/plots.js";
import { buildReport } from "../dist/report/build.js";
import { formatRate } from "../dist/report/format.js";
import { renderHtml } from "../dist/report/html.js";
import { downloadText } from "./files.js";
import { page, showError, showText } from "./page.js";
import { Replay } from "./replay.js";

export class Results {
  #model;
  #source;
  /** The fee of the displayed report, as a fraction of the value traded. */
  #fee;
  #removePlots;
  #replay;

  constructor() {
    page.fee.oninput = () => this.#validateFee();
    page.fee.onchange = () => this.#validateFee() && this.#renderReport();
    page["save-model"].onclick = () =>
      this.#download("model.json", "application/json", () => JSON.stringify(this.#model));
    page["save-report"].onclick = () =>
      this.#download("report.html", "text/html", () =>
        reportHtml(this.#model, { fee: this.#fee, source: this.#source }),
      );
  }

  /** Shows a trained `model`, with a description of the `source` of its bars. */
  showModel(model, source) {
    this.#model = model;
    this.#source = source;
    page.results.hidden = false;
    this.markOutdated("");
    if (!page.fee.validity.valid) page.fee.value = page.fee.defaultValue;
    this.#validateFee();
    this.#renderReport();
    this.#replay?.destroy();
    this.#replay = new Replay(JSON.stringify(model), model.evaluation.backtest.bars);
    page.results.scrollIntoView({ behavior: "smooth" });
  }

  /** Marks the results and their downloads as an earlier run's, for a `reason`. An empty one removes the mark. */
  markOutdated(reason) {
    showText(
      page.outdated,
      reason && `${reason} The report, the downloads and the replay below are from an earlier run.`,
    );
    page.results.classList.toggle("outdated", Boolean(reason));
    for (const name of ["model", "report"])
      page[`save-${name}`].textContent = `Download ${reason ? "earlier " : ""}${name}`;
  }

  #validateFee() {
    const { min, max, validity } = page.fee;
    const message = `Enter a fee from ${min}% to ${max}%. The report below is still at ${formatRate(this.#fee)}.`;
    showText(page["fee-error"], validity.valid ? "" : message);
    page["save-report"].disabled = !validity.valid;
    return validity.valid;
  }

  #renderReport() {
    this.#fee = page.fee.valueAsNumber / 100;
    showText(page["download-error"]);
    this.#removePlots?.();
    // The renderer escapes everything that came from the user's files.
    page.report.innerHTML = renderHtml(buildReport(this.#model, this.#fee), this.#source);
    this.#removePlots = drawPlots(page.report);
  }

  #download(name, type, createText) {
    showText(page["download-error"]);
    try {
      downloadText(page.outdated.hidden ? name : `earlier-${name}`, type, createText());
    } catch (error) {
      showError(page["download-error"], error, `Cannot download ${name}: `);
    }
  }
}
