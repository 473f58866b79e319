// Cancelling, retrying, holding and releasing.

import { post } from "./api.js";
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
 * A button that retries failed tasks with more memory or time.
 * @param {string} target
 * @param {string | null} reason Only the tasks that have failed for this reason are retried.
 * @param {Job["resources"]} had What the tasks had. Twice that is suggested for what they have run out of.
 * @param {() => void} refresh
 */
export function retryWithMoreButton(target, reason, had, refresh) {
    const doubledMemory = reason === "out_of_memory" && had.memory > 0 ? `${Math.ceil((2 * had.memory) / 2 ** 20)}M` : "";
    const doubledTime = reason === "time_limit" && had.time > 0 ? `${Math.ceil(2 * had.time)}s` : "";
    const fields = [
        { name: "memory", label: "Memory", value: doubledMemory, placeholder: "as before, or such as 4G" },
        { name: "time", label: "Time limit", value: doubledTime, placeholder: "as before, or such as 1h30m" },
    ];
    async function retry(/** @type {Record<string, string>} */ { memory, time }) {
        if (!memory && !time) throw new FieldError("memory", "Give a new memory or a new time limit.");
        const resources = { memory: memory ? parseSize(memory) : null, time: time ? parseDuration(time) : null };
        await send("retry", target, { reason, changes: { resources } });
        refresh();
    }
    const which = target.includes(".") ? "The task runs" : `The tasks that have failed${reason ? " for this reason" : ""} run`;
    const onclick = () => showForm(`Retry ${subjectOf(target)}`, `${which} again with what you give here.`, fields, "Retry", retry);
    return h("button", { key: "more", onclick }, "Retry with more…");
}
