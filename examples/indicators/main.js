// An exponential moving average and Bollinger bands, redrawn as the slider moves. No start-up call, no file to fetch.
import { ema, rollingMean, rollingStd, simulateMarket } from "quantwasm";

const price = simulateMarket({ assets: 1, bars: 1000 }).SIM1;
const slider = document.querySelector("input");

function updateChart() {
  const length = slider.valueAsNumber;
  const average = ema(price, { span: length });
  const middle = rollingMean(price, { window: length });
  const deviation = rollingStd(price, { window: length, ddof: 0 });
  const upper = middle.map((value, i) => value + 2 * deviation[i]);
  const lower = middle.map((value, i) => value - 2 * deviation[i]);

  drawLines({ price, average, upper, lower });
  const formatLastValue = (values) => values.at(-1).toFixed(4);
  document.querySelector("output").value =
    `Over ${length} bars: EMA ${formatLastValue(average)}, bands ${formatLastValue(lower)} to ${formatLastValue(upper)}`;
}

function drawLines(lines) {
  const { width, height } = document.querySelector("svg").viewBox.baseVal;
  const finiteValues = Object.values(lines).flatMap((values) => [...values].filter(Number.isFinite));
  const low = Math.min(...finiteValues);
  const high = Math.max(...finiteValues);
  for (const [name, values] of Object.entries(lines)) {
    // A rolling statistic is NaN until its window is full.
    const formatPoint = (value, i) =>
      Number.isNaN(value) ? "" : `${(width * i) / values.length},${(height * (high - value)) / (high - low)}`;
    document.getElementById(name).setAttribute("points", Array.from(values, formatPoint).join(" "));
  }
}

slider.addEventListener("input", updateChart);
updateChart();
