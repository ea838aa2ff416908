// Draws plots with uPlot, in the style sheet's colors. The build bundles this file; nothing in Node imports it.
import uPlot from "uplot";
import { DAY } from "../../data/time.js";
import { formatTimestamp, createSignificantFormatter } from "../format.js";
import type { Plot, Series } from "../model.js";

const FONT = "12px system-ui, sans-serif";
const CHARACTER_WIDTH = 7;

/** Draws every plot under `root`, and returns the function that removes them. */
export function drawPlots(root: ParentNode): () => void {
  const figures = root.querySelectorAll<HTMLElement>("[data-plot]");
  const plots = Array.from(figures, (figure) => drawPlot(figure, JSON.parse(figure.dataset.plot!)));
  return () => plots.forEach((plot) => plot.destroy());
}

/** The plot follows its element's size and the color scheme until it is destroyed. */
export function drawPlot(element: HTMLElement, { x, unit = "", fromZero, series }: Plot): uPlot {
  const createStyleGetter = (name: string) => () => getComputedStyle(element).getPropertyValue(`--${name}`);
  const getSize = () => ({ width: element.clientWidth, height: parseFloat(createStyleGetter("plot-height")()) });
  const createValueFormatter =
    (digits: number, suffix = unit) =>
    (value: number | null) =>
      value === null ? "" : createSignificantFormatter(digits)(value) + suffix;
  const hasColumns = series.some(({ shape }) => shape === "columns");
  const axis = { font: FONT, stroke: createStyleGetter("quiet"), ticks: { show: false }, gap: 6 };
  const listenerController = new AbortController();
  const resizeObserver = new ResizeObserver(() => plot.setSize(getSize()));
  const plot = new uPlot(
    {
      ...getSize(),
      ms: 1,
      tzDate: (time) => uPlot.tzDate(new Date(time), "Etc/UTC"),
      padding: [10, hasColumns ? 12 : 36, 0, 0],
      cursor: { y: false, drag: { x: !hasColumns }, points: { show: false } },
      legend: { markers: { width: 0, fill: (_, k) => `var(--${series[k - 1].role})` } },
      scales: {
        x: { time: x.time === true, ...(hasColumns && { range: [0.5, x.values.length + 0.5] }) },
        y: fromZero
          ? {
              range: (_, low, high) =>
                low || high ? uPlot.rangeNum(Math.min(0, low), Math.max(0, high), 0.1, true) : [-1, 1],
            }
          : {},
      },
      axes: [
        {
          ...axis,
          grid: { show: false },
          size: 30,
          gap: 12,
          ...(x.time
            ? { space: 84, values: (_, ticks, _axis, _space, step) => ticks.map((time) => formatTimeTick(time, step)) }
            : x.unit
              ? { space: 56, values: (_, ticks) => ticks.map(createValueFormatter(8, x.unit)) }
              : { space: hasColumns ? 18 : 50, incrs: listIntegerSteps() }),
        },
        {
          ...axis,
          grid: { stroke: createStyleGetter("rule"), width: 1 },
          values: (_, ticks) => ticks.map(createValueFormatter(8)),
          size: (_, labels) => 12 + CHARACTER_WIDTH * Math.max(2, ...(labels ?? []).map((label) => label.length)),
        },
      ],
      series: [
        {
          label: x.label,
          value: (_, value) =>
            value !== null && x.time ? formatTimestamp(value) : createValueFormatter(8, x.unit ?? "")(value),
        },
        ...series.map((line) => ({
          ...getSeriesStyle(line, createStyleGetter(line.role)),
          value: (_: uPlot, value: number) => createValueFormatter(5)(value),
        })),
      ],
      hooks: { destroy: [() => listenerController.abort(), () => resizeObserver.disconnect()] },
    },
    [x.values, ...series.map(({ values }) => values)],
    element,
  );
  resizeObserver.observe(element);
  const redrawPlot = () => plot.redraw(false);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawPlot, {
    signal: listenerController.signal,
  });
  return plot;
}

function getSeriesStyle({ name: label, shape }: Series, getColor: () => string): uPlot.Series {
  if (shape === "dots")
    return { label, stroke: getColor, paths: () => null, points: { show: true, size: 8, fill: getColor } };
  const points = { show: false };
  if (shape === "columns")
    return { label, fill: getColor, width: 0, paths: uPlot.paths.bars!({ size: [0.7] }), points };
  return { label, stroke: getColor, width: 2, points };
}

function listIntegerSteps(): number[] {
  return Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();
}

/** Formats only the part of `time` that differs from the adjacent ticks, `step` milliseconds away. */
function formatTimeTick(time: number, step: number): string {
  const [date, timeOfDay] = formatTimestamp(time).split(" ");
  return timeOfDay && step < DAY ? timeOfDay : date;
}
