// Cancelling, retrying, holding and releasing.

import { get, post } from "./api.js";
import { FieldError, parseDuration, parseSize } from "./description.js";
import { showDialog, showForm, toast, withFailureToast } from "./dialog.js";
import { h } from "./dom.js";
import * as format from "./format.js";

/** @typedef {"retry" | "release" | "hold" | "cancel"} Action */

const DONE = { retry: "Retrying", release: "Released", hold: "Holding", cancel: "Cancelled" };

/** The actions that would change something. */
export function actionsFor(/** @type {Partial<Counts>} */ { failed, held, waiting, ready, running }) {
    const applies = { retry: failed, release: held, hold: waiting || ready, cancel: held || waiting || ready || running };
    return /** @type {Action[]} */ (Object.keys(applies)).filter(action => applies[action]);
}

/** @param {string} target A job or a task: "7" or "7.3". */
function subjectOf(target) {
    return `${target.includes(".") ? "task" : "job"} ${target}`;
}

/** @param {Action} action @param {string} target @param {object} [request] */
async function send(action, target, request) {
    const { tasks } = await post(`/v1/jobs/${target}/${action}`, request);
    toast(tasks > 0 ? `${DONE[action]} ${format.countOf(tasks, "task")}.` : `There was nothing to ${action}.`);
}

/**
 * @param {Action} action
 * @param {string} target
 * @param {() => void} refresh
 */
export function actionButton(action, target, refresh) {
    const subject = subjectOf(target);
    const word = format.capital(action);
    async function act() {
        const warning = h("p", {}, "Running tasks will be ended, and the others will not start.");
        if (action === "cancel" && !(await showDialog(`Cancel ${subject}?`, warning, "Keep it", `Cancel ${subject}`))) return;
        await withFailureToast(() => send(action, target));
        refresh();
    }
    return h("button", { "key": action, "class": action, "aria-label": `${word} ${subject}`, "onclick": act }, word);
}

/**
 * Suggests twice what the tasks have run out of. A task's limit may have been raised since its job was submitted.
 * @param {string} job @param {string | null} reason @param {number[]} examples
 */
async function suggestMore(job, reason, examples) {
    const pages = await Promise.all(examples.map(index => get(`/v1/jobs/${job}/tasks`, { from: index, limit: 1, work: 1 })));
    const tasks = /** @type {Task[]} */ (pages.flatMap(page => page.tasks));
    const memory = Math.max(0, ...tasks.flatMap(task => [task.work.resources.memory, task.history.at(-1)?.peak_memory ?? 0]));
    const time = Math.max(0, ...tasks.map(task => task.work.resources.time));
    return {
        memory: reason === "out_of_memory" && memory > 0 ? `${Math.ceil((2 * memory) / 2 ** 20)}M` : "",
        time: reason === "time_limit" && time > 0 ? `${Math.ceil(2 * time)}s` : "",
    };
}

/**
 * A button that retries failed tasks with more memory or time.
 * @param {string} target
 * @param {string | null} reason Only the tasks that have failed for this reason are retried.
 * @param {number[]} examples The indices of some of those tasks.
 * @param {() => void} refresh
 */
export function retryWithMoreButton(target, reason, examples, refresh) {
    async function retry(/** @type {Record<string, string>} */ { memory, time }) {
        if (!memory && !time) throw new FieldError("memory", "Give a new memory or a new time limit.");
        const resources = { memory: memory ? parseSize(memory) : null, time: time ? parseDuration(time) : null };
        await send("retry", target, { reason, changes: { resources } });
        refresh();
    }
    const which = target.includes(".") ? "The task runs" : `The tasks that have failed${reason ? " for this reason" : ""} run`;
    async function ask() {
        const suggested = await suggestMore(target.split(".")[0], reason, examples);
        const fields = [
            { name: "memory", label: "Memory", value: suggested.memory, placeholder: "as before, or such as 4G" },
            { name: "time", label: "Time limit", value: suggested.time, placeholder: "as before, or such as 1h30m" },
        ];
        showForm(`Retry ${subjectOf(target)}`, `${which} again with what you give here.`, fields, "Retry", retry);
    }
    return h("button", { key: "more", onclick: () => withFailureToast(ask) }, "Retry with more…");
}
