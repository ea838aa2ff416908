// Renders a report as HTML. Text and tables are plain HTML; each plot is an element that browser/plots.ts draws into.
import { truncateText } from "../core/format.js";
import type { Mark, Plot, Report, ColorRole, Section, Table } from "./model.js";

/** Trusted HTML. Every other value is escaped when it is interpolated. */
class Markup {
  constructor(readonly text: string) {}
}

type Content = Markup | string | number | false | undefined | readonly Content[];

const MAX_LABEL_LENGTH = 60;
const MAX_TEXT_LENGTH = 700;
const MAX_NOTES = 30;
const PLOTTED_DIGITS = 5;
/** As a percentage of the track, so that a short span stays visible. */
const MIN_MARK_WIDTH = 0.5;

export function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`).replace(/[\p{Cc}\p{Bidi_Control}]/gu, "\uFFFD");
}

function serializeContent(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (typeof content === "object") return content.map(serializeContent).join("");
  return content === false || content === undefined ? "" : escapeHtml(String(content));
}

function html(parts: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(parts.map((part, k) => part.replace(/\s+/g, " ") + serializeContent(contents[k])).join(""));
}

/** The report as an `<article>`. `source` says where its data came from. */
export function renderHtml(report: Report, source?: string): string {
  const { title, facts, headline, verdict, status, meaning, figures, sections, notes } = report;
  return html`<article class="report">
    <header>
      <p class="eyebrow">quantwasm · ${title}</p>
      <h1>${headline}</h1>
      <p class="verdict ${status}">${verdict}</p>
      <p class="quiet">
        ${source && html`<strong>${truncateText(source, MAX_TEXT_LENGTH)}</strong> `}${truncateText(facts, MAX_TEXT_LENGTH)}
        ${truncateText(meaning, MAX_TEXT_LENGTH)}
      </p>
      ${notes.length > 0 && renderNotes(notes)}
    </header>
    <dl class="figures">
      ${figures.map(
        (figure) =>
          html`<div class="card">
            <dt>${figure.label}</dt>
            <dd class="value ${figure.status}">${figure.value}</dd>
            <dd class="quiet">${figure.detail}</dd>
          </div>`,
      )}
    </dl>
    <div class="sections">${sections.map((section) => section && renderSection(section))}</div>
  </article>`.text;
}

function renderNotes(notes: readonly string[]): Markup {
  const shown = notes.slice(0, MAX_NOTES);
  if (notes.length > MAX_NOTES) shown.push(`And ${notes.length - MAX_NOTES} more.`);
  return html`<ul class="notes quiet">
    ${shown.map((note) => html`<li>${truncateText(note, MAX_TEXT_LENGTH)}</li>`)}
  </ul>`;
}

function renderSection({ title, text, wide, blocks, footnote }: Section): Markup {
  return html`<section class="card ${wide && "wide"}">
    <h2>${title}</h2>
    <p class="quiet">${text}</p>
    <div class="blocks">
      ${blocks.map((block) => html`<div>${"rows" in block ? renderTable(block) : renderPlot(block, title)}</div>`)}
    </div>
    ${footnote && html`<p class="footnote quiet">${footnote}</p>`}
  </section>`;
}

function renderPlot(plot: Plot, title: string): Markup {
  const roundValue = (value: number) => Number(value.toPrecision(PLOTTED_DIGITS));
  const series = plot.series.map((line) => ({ ...line, values: line.values.map(roundValue) }));
  return html`<figure class="plot" aria-label="${title}" data-plot="${JSON.stringify({ ...plot, series })}">
    <noscript>This chart needs JavaScript.</noscript>
  </figure>`;
}

function renderTable({ headings: [first, ...headings], rows, domain, axis, legend = {} }: Table): Markup {
  const ends = rows.flatMap(({ marks = [] }) => marks.flatMap(({ from, to = from }) => [from, to]));
  const finiteEnds = [0, ...ends.filter(Number.isFinite)];
  const low = domain?.[0] ?? Math.min(...finiteEnds);
  const high = domain?.[1] ?? Math.max(...finiteEnds);
  const toPercent = (value: number) => (100 * (value - low)) / (high - low || 1);
  const hasTrack = ends.length > 0 || domain !== undefined;
  const renderTrack = (marks: Mark[]) =>
    html`<td class="track">
      <svg class="${domain && "filled"}" aria-hidden="true">${marks.map((mark) => renderMark(mark, toPercent))}</svg>
    </td>`;
  return html`<table>
      <thead>
        <tr>
          <th scope="col">${first}</th>
          ${hasTrack && html`<td class="track">${axis && html`<div>${axis.map((end) => html`<span>${end}</span>`)}</div>`}</td>`}
          ${headings.map((heading) => html`<th scope="col">${heading}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          ({ label, cells, marks = [] }) =>
            html`<tr>
              <th scope="row"><bdi>${truncateText(label, MAX_LABEL_LENGTH)}</bdi></th>
              ${hasTrack && renderTrack(marks)}${cells.map((cell) => html`<td>${cell}</td>`)}
            </tr>`,
        )}
      </tbody>
    </table>
    ${renderLegend(legend)}`;
}

function renderMark({ role, from, to }: Mark, toPercent: (value: number) => number): Content {
  const start = toPercent(from);
  const end = toPercent(to ?? from);
  if (!Number.isFinite(start + end)) return undefined;
  const x = `${Math.min(start, end).toFixed(1)}%`;
  if (to === undefined) return html`<line class="${role}" x1="${x}" x2="${x}" y2="100%" />`;
  const width = Math.max(MIN_MARK_WIDTH, Math.abs(end - start));
  return html`<rect class="${role}" x="${x}" width="${width.toFixed(1)}%" y="20%" height="60%" />`;
}

function renderLegend(legend: Partial<Record<ColorRole, string>>): Content {
  const keys = Object.entries(legend).map(([role, name]) => html`<li><i class="${role}"></i>${name}</li>`);
  return (
    keys.length > 0 &&
    html`<ul class="legend">
      ${keys}
    </ul>`
  );
}
