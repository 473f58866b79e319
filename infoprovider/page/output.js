// What tasks have printed.

import { get } from "./api.js";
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

/** @param {number} job @param {TaskOutput} task @param {"stdout" | "stderr"} stream */
function streamCard(job, task, stream) {
    const whole = format.printed(task[stream]);
    const overflow = task.overflow.find(rest => rest.stream === stream);
    if (!whole && !overflow) return null;
    const isEnd = whole.length > MAX_SHOWN || (overflow !== undefined && !overflow.path && overflow.size > 0);
    const title = stream === "stdout" ? "Standard output" : "Standard error";
    const cat = h("code", {}, `htcgrid cat ${job}.${task.index}${stream === "stderr" ? " --stderr" : ""}`);
    return h("section.card", { key: stream, id: stream },
        cardHeading(title, isEnd && remark("only its end: see ", cat)),
        h("div.output", { "tabindex": 0, "role": "region", "aria-label": title }, h("pre", {}, whole.slice(-MAX_SHOWN))),
        overflow && h("footer", {}, remark(describeOverflow(overflow))));
}

/** @param {number} job @param {TaskOutput[]} tasks It holds one task, or none. */
export function outputCards(job, tasks) {
    return tasks.map(task => [streamCard(job, task, "stderr"), streamCard(job, task, "stdout")]);
}
