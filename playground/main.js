// Connects the cards of the page, and runs training.
import { ReturnsModel } from "quantwasm";
import { useWorkers } from "quantwasm/browser";
import { pluralize } from "../dist/core/format.js";
import { BarSource } from "./bar-source.js";
import { FeatureEditor } from "./feature-editor.js";
import { listDroppedFiles } from "./files.js";
import { page, showError, showText } from "./page.js";
import { Results } from "./results.js";

const MAX_THREADS = 8;
const threads = crossOriginIsolated ? Math.min(MAX_THREADS, navigator.hardwareConcurrency) : 1;
const IDLE_STATUS = `Training runs in a Web Worker, on ${pluralize(threads, "thread")}.`;

const barSource = new BarSource(() => editor.validate());
const editor = new FeatureEditor(() => barSource.getSchema());
const results = new Results();
/** The AbortController of the running training. */
let activeController;

useWorkers();
page.status.textContent = IDLE_STATUS;
renderForm();
// After Back, the browser restores the form's values later than this script runs, and fires no input event.
window.onpageshow = renderForm;
page.setup.oninput = ({ target }) => target !== page.files && handleInput();
page.setup.onsubmit = (event) => {
  event.preventDefault();
  void runTraining();
};
page.cancel.onclick = () => activeController.abort();
page.files.onchange = () => {
  selectFiles([...page.files.files]);
  // The input fires no change event for the files that it already has.
  page.files.value = "";
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (!activeController)
    listDroppedFiles(event.dataTransfer).then(selectFiles, (error) => showError(page.error, error));
};

function renderForm() {
  barSource.render();
  editor.validate();
}

function handleInput() {
  renderForm();
  showText(page.error);
  page.status.textContent = IDLE_STATUS;
  results.markOutdated("The form has changed.");
}

function selectFiles(files) {
  if (!files.length) return;
  barSource.selectFiles(files);
  handleInput();
}

function getTrainingOptions() {
  const form = Object.fromEntries(new FormData(page.setup));
  return {
    horizon: Number(form.horizon),
    window: form.window ? Number(form.window) : undefined,
    target: form.target,
    models: form.models ? form.models.split(",") : undefined,
    features: editor.getFeatures(),
    defaultFeatures: "defaultFeatures" in form,
    threads,
  };
}

async function runTraining() {
  const options = getTrainingOptions();
  const startTime = performance.now();
  const controller = new AbortController();
  const { signal } = controller;
  setActiveController(controller);
  showText(page.error);
  results.markOutdated("Training is in progress.");
  try {
    showProgress({ stage: "Loading bars", fraction: 0 });
    const input = await barSource.loadBars(signal);
    if (!input) {
      page["bars-error"].scrollIntoView({ block: "nearest" });
      return showFailure("Training failed: the files could not be read.");
    }
    showProgress({ stage: "Computing features", fraction: 0 });
    const model = await ReturnsModel.trainAsync(input.bars, {
      ...options,
      signal,
      onProgress: createProgressCallback(),
    });
    const seconds = ((performance.now() - startTime) / 1000).toFixed(1);
    results.showModel(model, input.source);
    page.status.textContent = `Trained in ${seconds} s on ${pluralize(threads, "thread")}.`;
  } catch (error) {
    if (signal.aborted) return showFailure("Training was cancelled.");
    // A disabled editor cannot take the focus.
    setActiveController(undefined);
    if (editor.showFeatureError(error)) return showFailure("Training failed: a feature has an error.");
    showFailure("Training failed.");
    showError(page.error, error);
  } finally {
    setActiveController(undefined);
  }
}

function showFailure(status) {
  page.status.textContent = status;
  results.markOutdated(status);
}

function setActiveController(controller) {
  activeController = controller;
  for (const control of [page.train, ...page.setup.querySelectorAll(".settings")])
    control.disabled = Boolean(activeController);
  page.cancel.disabled = page.progress.hidden = !activeController;
}

function showProgress({ stage, fraction }) {
  page.status.textContent = `${stage}…`;
  page.progress.value = fraction;
}

/** Returns a progress callback that numbers the batches of fits, since `fraction` restarts at 0 for each. */
function createProgressCallback() {
  let pass = 1;
  let lastFraction = 0;
  return ({ stage, fraction }) => {
    if (fraction === 0 && lastFraction > 0) pass++;
    lastFraction = fraction;
    showProgress({ stage: `Pass ${pass}: ${stage}`, fraction });
  };
}
