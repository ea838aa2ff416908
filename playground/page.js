// The page's elements, and the display of errors in the terms of its form.
import { QuantwasmError } from "quantwasm";

/** The elements that have an id, by that id. */
export const page = Object.fromEntries(
  Array.from(document.querySelectorAll("[id]"), (element) => [element.id, element]),
);

/** Returns the label of the form field that sets a library `option`, if there is one. */
export function getFieldLabel(option) {
  return page.setup.elements.namedItem(option)?.labels?.[0]?.textContent.trim().split("\n")[0];
}

/** Shows `text` in `element`, which is hidden while it has none. */
export function showText(element, text = "") {
  element.textContent = text;
  element.hidden = !text;
}

/** Shows `error` after `prefix`, with each library option replaced by the label of its field, which is unfolded. */
export function showError(element, error, prefix = "") {
  const message = error.message.replace(/`(\w+)`/g, (quoted, option) => {
    const label = getFieldLabel(option);
    if (!label) return quoted;
    page.setup.elements.namedItem(option).closest("details")?.setAttribute("open", "");
    return `"${label}"`;
  });
  // Option errors start with the name of the library function, which the page does not show.
  showText(element, prefix + message.replace(/^(readBars|ReturnsModel\.train): /, ""));
  if (!(error instanceof QuantwasmError)) console.error(error);
}
