// The user's files, as the sources that `readBars` takes.

/** Returns the dropped files, with directories expanded. `items` is valid only during the drop event. */
export async function listDroppedFiles({ items }) {
  const fileLists = Array.from(items, async (item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? listEntryFiles(entry) : (item.getAsFile() ?? []);
  });
  return (await Promise.all(fileLists)).flat();
}

async function listEntryFiles(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    const name = entry.fullPath.slice(1);
    return [{ name, webkitRelativePath: name, size: file.size, slice: (start, end) => file.slice(start, end) }];
  }
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    for (const child of batch) files.push(...(await listEntryFiles(child)));
  }
}

/** Reads bars, with progress by bytes read. The readers are loaded only now, as they are most of the site's size. */
export async function readFiles(files, options, { signal, onProgress }) {
  const { readBars } = await import("quantwasm/io");
  const totalBytes = files.reduce((sum, { size }) => sum + size, 0);
  let bytesRead = 0;
  const trackedFiles = files.map((file) => ({
    name: file.name,
    size: file.size,
    webkitRelativePath: file.webkitRelativePath,
    slice(start, end) {
      signal.throwIfAborted();
      onProgress({ stage: `Reading ${file.name}`, fraction: bytesRead / (totalBytes || 1) });
      bytesRead += end - start;
      return file.slice(start, end);
    },
  }));
  return readBars(trackedFiles, options);
}

export function downloadText(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
