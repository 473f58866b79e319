// Saves what the page has read as a file. A plain link could not send the login along.

/** @param {string} name @param {BlobPart[]} parts */
export function saveFile(name, parts) {
    const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
