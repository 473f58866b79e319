// Cancelling, retrying, holding and releasing.

import { ApiError, post } from "./api.js";
import { showDialog, toast } from "./dialog.js";
import { h } from "./dom.js";
import * as format from "./format.js";

/** @typedef {"retry" | "release" | "hold" | "cancel"} Action */

const DONE = { retry: "Retrying", release: "Released", hold: "Holding", cancel: "Cancelled" };

/** The actions that would change something. */
export function actionsFor(/** @type {Partial<Counts>} */ { failed, held, waiting, ready, running }) {
    const applies = { retry: failed, release: held, hold: waiting || ready, cancel: held || waiting || ready || running };
    return /** @type {Action[]} */ (Object.keys(applies)).filter(action => applies[action]);
}

/**
 * @param {Action} action
 * @param {string} target A job or a task: "7" or "7.3".
 * @param {() => void} refresh
 */
export function actionButton(action, target, refresh) {
    const subject = `${target.includes(".") ? "task" : "job"} ${target}`;
    const word = format.capital(action);
    async function act() {
        const warning = h("p", {}, "What is running will be ended. What is cancelled cannot be retried.");
        if (action === "cancel" && !(await showDialog(`Cancel ${subject}?`, warning, "Keep it", `Cancel ${subject}`))) return;
        try {
            const { tasks } = await post(`/v1/jobs/${target}/${action}`);
            toast(tasks > 0 ? `${DONE[action]} ${format.countOf(tasks, "task")}.` : `There was nothing to ${action}.`);
        } catch (error) {
            if (!(error instanceof ApiError)) throw error;
            toast(format.sentence(error.message), true);
        }
        refresh();
    }
    return h("button", { "key": action, "class": action, "aria-label": `${word} ${subject}`, "onclick": act }, word);
}
