// What tasks have printed.

import { ApiError, get, getBytes } from "./api.js";
import { toast } from "./dialog.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { cardHeading, remark } from "./widgets.js";

/** A browser takes seconds to lay out megabytes. */
const MAX_SHOWN = 100_000;

/**
 * Reads the output of the tasks between two indices that have printed anything.
 * @param {number} job
 * @param {number} from
 * @param {number | null} to
 * @returns {Promise<TaskOutput[]>}
 */
export async function readOutput(job, from, to) {
    const tasks = [];
    for (let next = /** @type {number | null} */ (from); next !== null; ) {
        /** @type {{ tasks: TaskOutput[], next: number | null }} */
        const page = await get(`/v1/jobs/${job}/output`, { from: next, to, unfinished: 1, long: "end" });
        tasks.push(...page.tasks);
        next = page.next;
    }
    return tasks;
}

export function lastLine(/** @type {Bytes} */ stream) {
    const end = format.printed(stream).trimEnd().slice(-2000);
    return format.line(end.slice(Math.max(end.lastIndexOf("\n"), end.lastIndexOf("\r")) + 1).slice(0, 200));
}

function describeOverflow(/** @type {TaskOutput["overflow"][number]} */ { size, path, host, dropped }) {
    if (!path && size > 0) return `Before this come ${format.size(size)}.`;
    if (!path) return `It has been purged: ${format.size(dropped)} are gone.`;
    const cut = dropped > 0 ? ` There it was cut, and ${format.size(dropped)} more were dropped.` : "";
    return `It goes on for ${format.size(size)} in ${format.line(path)} on ${format.line(host)}.${cut}`;
}

/**
 * Reads all that the task has printed so far on a long stream.
 * @param {number} job @param {number} index @param {"stdout" | "stderr"} stream
 */
async function readPieces(job, index, stream) {
    /** @type {{ tasks: TaskOutput[] }} */
    const { tasks } = await get(`/v1/jobs/${job}/output`, { from: index, to: index, unfinished: 1, long: "none" });
    const rest = tasks[0]?.overflow.find(one => one.stream === stream && !one.path && one.size > 0);
    if (!rest) throw new ApiError("not_found", "that output has been purged, or the task has started again");
    const path = `/v1/jobs/${job}.${index}/piece?attempt=${tasks[0].attempt}&part=${stream === "stdout" ? 1 : 2}`;
    const pieces = [];
    for (let offset = 0; offset < rest.size; offset += pieces[pieces.length - 1].size) {
        pieces.push(await getBytes(`${path}&offset=${offset}`));
    }
    return pieces;
}

/** @param {number} job @param {number} index @param {"stdout" | "stderr"} stream */
async function download(job, index, stream) {
    let pieces;
    try {
        pieces = await readPieces(job, index, stream);
    } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        toast(format.sentence(error.message), true);
        return;
    }
    const href = URL.createObjectURL(new Blob(pieces));
    Object.assign(document.createElement("a"), { href, download: `${job}.${index}.${stream}.txt` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {number} job @param {TaskOutput} task @param {"stdout" | "stderr"} stream */
function streamCard(job, task, stream) {
    const whole = format.printed(task[stream]);
    const overflow = task.overflow.find(rest => rest.stream === stream);
    if (!whole && !overflow) return null;
    const isEnd = whole.length > MAX_SHOWN || (overflow !== undefined && !overflow.path && overflow.size > 0);
    const title = stream === "stdout" ? "Standard output" : "Standard error";
    const cat = h("code", {}, `htcgrid cat ${job}.${task.index}${stream === "stderr" ? " --stderr" : ""}`);
    // The rest of a stream that release 0.1.0 has left on a node is not at the gateway.
    const isStored = task.overflow.every(rest => rest.stream !== stream || (!rest.path && rest.size > 0));
    const button = isStored && h("button", { onclick: () => download(job, task.index, stream) }, "Download all");
    return h("section.card", { key: stream, id: stream },
        cardHeading(title, isEnd && remark("only its end: see ", cat)),
        h("div.output", { "tabindex": 0, "role": "region", "aria-label": title }, h("pre", {}, whole.slice(-MAX_SHOWN))),
        overflow && h("footer", {}, remark(describeOverflow(overflow)), button));
}

/** @param {number} job @param {TaskOutput[]} tasks It holds one task, or none. */
export function outputCards(job, tasks) {
    return tasks.map(task => [streamCard(job, task, "stderr"), streamCard(job, task, "stdout")]);
}
