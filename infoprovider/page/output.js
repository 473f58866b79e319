// Reads what tasks have printed.

import { get, getBytes } from "./api.js";
import * as format from "./format.js";

/** @typedef {"stdout" | "stderr"} Stream */

/** @type {Record<Stream, string>} */
export const STREAM_TITLES = { stdout: "Standard output", stderr: "Standard error" };

/**
 * Yields the output of the tasks between two indices that have printed anything.
 * @param {number} job
 * @param {number} from
 * @param {number | null} to
 * @param {"none" | "end"} long What is wanted of a stream that is too long to come whole.
 * @returns {AsyncGenerator<TaskOutput>}
 */
export async function* outputsOf(job, from, to, long) {
    for (let next = /** @type {number | null} */ (from); next !== null; ) {
        /** @type {{ tasks: TaskOutput[], next: number | null }} */
        const page = await get(`/v1/jobs/${job}/output`, { from: next, to, unfinished: 1, long });
        yield* page.tasks;
        next = page.next;
    }
}

/**
 * Returns nothing if the task has printed nothing.
 * @param {number} job
 * @param {number} index
 * @param {"none" | "end"} long
 */
export async function outputOfTask(job, index, long) {
    for await (const output of outputsOf(job, index, index, long)) return output;
    return undefined;
}

/**
 * Returns all that the gateway has of one stream. The output must have been read with `long` as "none".
 * @param {number} job @param {TaskOutput} task @param {Stream} stream
 * @returns {import("./texts.js").LongText}
 */
export function textOf(job, task, stream) {
    const long = task.overflow.find(rest => rest.stream === stream && !rest.path && rest.size > 0);
    const query = { attempt: task.attempt, part: stream === "stdout" ? 1 : 2 };
    if (long) return { size: long.size, readPiece: offset => getBytes(`/v1/jobs/${job}.${task.index}/piece`, { ...query, offset }) };
    const whole = new Blob([format.rawBytes(task[stream])]);
    return { size: whole.size, readPiece: async offset => whole.slice(offset) };
}

/**
 * Says what the gateway lacks of a stream, or returns "" if it has all.
 * @param {TaskOutput} task
 * @param {Stream} stream
 */
export function describeMissing(task, stream) {
    const missing = task.overflow.find(rest => rest.stream === stream && (rest.path || rest.size === 0));
    if (!missing) return "";
    const { size, path, host, dropped } = missing;
    if (!path) return `It has been purged: ${format.size(dropped)} are gone.`;
    // Release 0.1.0 left long output on its node.
    const cut = dropped > 0 ? ` There it was cut, and ${format.size(dropped)} more were dropped.` : "";
    return `It continues for another ${format.size(size)} in ${format.line(path)} on ${format.line(host)}.${cut}`;
}

export function lastLine(/** @type {Bytes} */ stream) {
    const end = format.printed(stream).trimEnd().slice(-2000);
    return format.line(end.slice(Math.max(end.lastIndexOf("\n"), end.lastIndexOf("\r")) + 1).slice(0, 200));
}
