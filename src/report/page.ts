import { policy, script, style } from "#assets/report";
import { escapeHtml, renderHtml } from "./html.js";
import type { Report } from "./model.js";

/** Returns one HTML document that loads nothing else. `source` says where the report's data came from. */
export function renderPage(report: Report, source?: string): string {
  return [
    '<!doctype html><html lang="en"><head><meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="${policy}">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    `<title>${escapeHtml(report.title)} · quantwasm</title><style>${style}</style></head>`,
    `<body><main>${renderHtml(report, source)}</main>`,
    `<script>${script}</script></body></html>\n`,
  ].join("\n");
}
