// The output of all of a job's tasks, in their order.

import { parameter, setParameters } from "./address.js";
import { get } from "./api.js";
import { toast, withFailureToast } from "./dialog.js";
import { create, h, render } from "./dom.js";
import { saveFile } from "./download.js";
import * as format from "./format.js";
import { STREAM_TITLES, describeMissing, outputsOf, textOf } from "./output.js";
import { pageButtons, pageStart } from "./paging.js";
import { refresher } from "./refresh.js";
import { HIGHEST_INDEX } from "./task_list.js";
import { MAX_MATCHES, describeMatches } from "./text_card.js";
import { matchesIn, readBytes, readPart } from "./texts.js";
import { chooser, jobViewHeading, linkTo, remark, searchField } from "./widgets.js";

/** @typedef {import("./output.js").Stream} Stream */

const PAGE_SIZE = 50;
/** A page is usually full after so many indices, so the first request asks for no more. */
const LIKELY_INDICES = 500;
const BYTES_OF_EACH = 4096;

/**
 * Yields the tasks that have printed to the stream.
 * @param {number} job
 * @param {Stream} stream
 * @param {number} from
 */
async function* printersOf(job, stream, from) {
    const last = Math.min(from + LIKELY_INDICES, HIGHEST_INDEX - 1);
    for (const outputs of [outputsOf(job, from, last, "none"), outputsOf(job, last + 1, null, "none")]) {
        for await (const task of outputs) {
            const [text, missing] = [textOf(job, task, stream), describeMissing(task, stream)];
            if (text.size > 0 || missing) yield { index: task.index, text, missing };
        }
    }
}

/** @param {number} job @param {number} index @param {import("./dom.js").Content[]} content */
function entry(job, index, ...content) {
    return h("li", {}, h("a.row.id", { href: linkTo(job, index) }, `${job}.${index}`), h("div", {}, content));
}

/** @param {number} job @param {Stream} stream @param {() => void} refresh */
async function pageOfOutput(job, stream, refresh) {
    const entries = [];
    let next = null;
    for await (const { index, text, missing } of printersOf(job, stream, pageStart() ?? 0)) {
        if (entries.length === PAGE_SIZE) {
            next = index;
            break;
        }
        const beginning = format.printed(await readPart(text, 0, Math.min(text.size, BYTES_OF_EACH)));
        const more = text.size > BYTES_OF_EACH && h("a", { href: linkTo(job, index) }, `Read all ${format.size(text.size)}`);
        entries.push(entry(job, index, h("pre", {}, beginning), more, remark(missing)));
    }
    if (entries.length === 0) return h("p.empty", {}, "No task has printed anything there, unless to a file of its own.");
    const buttons = pageButtons(next, refresh);
    return [h("ul.printed", {}, entries), buttons && h("footer", {}, buttons)];
}

/** @param {number} job @param {Stream} stream @param {string} words @param {() => boolean} isWanted */
async function searchOutput(job, stream, words, isWanted) {
    const entries = [];
    search: for await (const { index, text } of printersOf(job, stream, 0)) {
        if (!isWanted()) break;
        for await (const match of matchesIn(text, words)) {
            entries.push(entry(job, index, h("pre", {}, format.printed(match.text))));
            if (entries.length === MAX_MATCHES) break search;
        }
    }
    return [h("p", { role: "status" }, remark(describeMatches(entries.length))), h("ul.printed", {}, entries)];
}

/** @param {number} job @param {Stream} stream */
async function download(job, stream) {
    const parts = [];
    let incomplete = 0;
    for await (const { text, missing } of printersOf(job, stream, 0)) {
        parts.push(await readBytes(text));
        if (missing) incomplete += 1;
    }
    saveFile(`${job}.${stream}.txt`, parts);
    if (incomplete > 0) toast(`The download lacks output of ${format.countOf(incomplete, "task")}, which the gateway does not have.`, true);
}

/** @param {import("./refresh.js").View} view @param {number} id */
export function jobOutputView(view, id) {
    view.setTitle(`Output of job ${id}`);
    const element = create(h("div.stack"));
    const content = create(h("div", { id: "printed" }));
    function change(/** @type {Record<string, string>} */ changes) {
        setParameters({ ...changes, pages: "" });
        refresh.now();
    }
    const refresh = refresher(view, 0, async () => {
        const [address, words] = [location.hash, parameter("search")];
        /** @type {Stream} */
        const stream = parameter("stream") === "stderr" ? "stderr" : "stdout";
        /** @type {Job} */
        const job = await get(`/v1/jobs/${id}`);
        render(element,
            jobViewHeading(job, "output", "Output", h("button", { onclick: () => withFailureToast(() => download(id, stream)) }, "Download all")),
            h("section.card", {},
                h("header", {},
                    chooser("Stream", Object.entries(STREAM_TITLES), stream, chosen => change({ stream: chosen })),
                    job.ended === null && h("button", { onclick: refresh.now }, "Read again"),
                    searchField("Search the output of all tasks", words, search => change({ search }))),
                content));
        if (words) render(content, remark("Searching…"));
        render(content, await (words ? searchOutput(id, stream, words, () => location.hash === address) : pageOfOutput(id, stream, refresh.now)));
    });
    refresh.soon();
    return element;
}
