// Keeping a view up to date, without burdening the gateway. A hidden tab asks for nothing.

import { ApiError } from "./api.js";

/**
 * What is on show, until the user goes elsewhere.
 * @typedef {object} View
 * @property {AbortSignal} signal
 * @property {(title: string) => void} entitle
 * @property {(error: ApiError | null) => void} report How the latest request went.
 */

/**
 * @typedef {object} Refresher
 * @property {() => void} soon Once it has rested from the last time.
 * @property {() => void} now For what the user is waiting for.
 */

/** A slow answer is asked for less often. */
const REST_FOR_WORK = 4;
const LONGEST_REST = 15_000;

async function whileHidden() {
    while (document.hidden)
        await new Promise(resume => document.addEventListener("visibilitychange", resume, { once: true }));
}

/**
 * Does `work` whenever it is asked to, one at a time, and again after a failure.
 * @param {View} view
 * @param {number} rest In milliseconds.
 * @param {() => Promise<void>} work
 * @returns {Refresher}
 */
export function refresher(view, rest, work) {
    let isWanted = false;
    let isUrgent = false;
    let isBusy = false;
    let wake = () => {};

    async function attempt() {
        try {
            await work();
            view.report(null);
        } catch (error) {
            if (!(error instanceof ApiError)) throw error;
            view.report(error);
            isWanted = true;
        }
    }

    async function run() {
        isBusy = true;
        while (isWanted) {
            await whileHidden();
            if (view.signal.aborted) return;
            isWanted = isUrgent = false;
            const began = performance.now();
            await attempt();
            if (isUrgent) continue;
            const pause = Math.max(rest, Math.min(REST_FOR_WORK * (performance.now() - began), LONGEST_REST));
            await new Promise(resume => setTimeout((wake = () => resume(null)), pause));
        }
        isBusy = false;
    }

    function soon() {
        isWanted = true;
        if (!isBusy) run();
    }

    function now() {
        isUrgent = true;
        wake();
        soon();
    }

    return { soon, now };
}

/**
 * Does `work` at once, and then again and again.
 * @param {View} view
 * @param {number} rest
 * @param {() => Promise<void>} work
 */
export function poll(view, rest, work) {
    const repeater = refresher(view, rest, () => {
        repeater.soon();
        return work();
    });
    repeater.soon();
    return repeater;
}
