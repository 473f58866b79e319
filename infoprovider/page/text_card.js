// A card in which a long text is read a part at a time, searched and downloaded.

import { withFailureToast } from "./dialog.js";
import { create, h, render } from "./dom.js";
import { saveFile } from "./download.js";
import * as format from "./format.js";
import { matchesIn, readBytes, readPart } from "./texts.js";
import { cardHeading, pageButton, remark, searchField } from "./widgets.js";

/** @typedef {import("./texts.js").LongText} LongText */
/** @typedef {import("./texts.js").Match} Match */

/** A browser takes seconds to lay out megabytes. */
const PART_BYTES = 100 * 1024;
export const MAX_MATCHES = 200;

export function describeMatches(/** @type {number} */ count) {
    if (count === 0) return "No line has that.";
    return count === MAX_MATCHES ? `These are the first ${count} lines that have it.` : `${format.countOf(count, "matching line")}.`;
}

/**
 * @param {string} id The card's id in the document.
 * @param {string} title
 * @param {string} fileName The name under which the text is downloaded.
 */
export function textCard(id, title, fileName) {
    const element = create(h("section.card", { id }));
    const found = create(h("div.matches", { role: "status" }));
    /** @type {LongText} */
    let text;
    let note = "";
    /** @type {number | null} Where the part on show begins. With null it is the end, and follows what is added. */
    let start = null;
    let latestSearch = 0;

    async function draw() {
        const [shown, askedStart] = [text, start];
        const from = start ?? Math.max(shown.size - PART_BYTES, 0);
        const to = Math.min(from + PART_BYTES, shown.size);
        const part = format.printed(await readPart(shown, from, to));
        if (start !== askedStart) return;
        const isWhole = to - from === shown.size;
        const place = start === null ? `the last ${format.size(to - from)}` : `bytes ${format.number(from + 1)} to ${format.number(to)}`;
        render(element,
            cardHeading(title, searchField(`Search ${title}`, "", words => withFailureToast(() => search(words)))),
            found,
            h("div.output", { "key": `${start}`, "class": start === null && "at-end", "tabindex": 0, "role": "region", "aria-label": title }, h("pre", {}, part)),
            h("footer", {},
                remark(isWhole ? format.size(shown.size) : `Showing ${place} of ${format.size(shown.size)}.`, note && [" ", note]),
                !isWhole && [
                    pageButton("Start", from > 0 && (() => goTo(0))),
                    pageButton("Earlier", from > 0 && (() => goTo(Math.max(from - PART_BYTES, 0)))),
                    pageButton("Later", to < shown.size && (() => goTo(to))),
                    pageButton("End", start !== null && (() => goTo(null))),
                ],
                h("button", { key: "download", onclick: () => withFailureToast(download) }, "Download all")));
    }

    function goTo(/** @type {number | null} */ offset) {
        start = offset;
        withFailureToast(draw);
    }

    async function download() {
        saveFile(fileName, [await readBytes(text)]);
    }

    async function search(/** @type {string} */ words) {
        const own = ++latestSearch;
        render(found, words && remark("Searching…"));
        if (!words) return;
        /** @type {Match[]} */
        const matches = [];
        for await (const match of matchesIn(text, words)) {
            if (own !== latestSearch || matches.push(match) === MAX_MATCHES) break;
        }
        const entry = (/** @type {Match} */ match) => h("li", {},
            h("button.quiet", { onclick: () => goTo(match.offset) }, `Line ${format.number(match.line)}`),
            h("samp", {}, format.line(format.printed(match.text))));
        if (own === latestSearch) render(found, remark(describeMatches(matches.length)), h("ul", {}, matches.map(entry)));
    }

    /**
     * Shows the text, which may have grown since the last call.
     * @param {LongText} latest
     * @param {string} [latestNote]
     */
    async function show(latest, latestNote = "") {
        const hasChanged = latest.size !== text?.size;
        [text, note] = [latest, latestNote];
        if (start !== null && start >= text.size) start = null;
        if (hasChanged || !element.hasChildNodes()) await draw();
    }
    return { element, show };
}
