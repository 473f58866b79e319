// Keeping a view up to date, without burdening the gateway. A hidden tab asks for nothing.

import { ApiError } from "./api.js";

/**
 * What is on show, until the user goes elsewhere.
 * @typedef {object} View
 * @property {AbortSignal} signal
 * @property {(title: string) => void} setTitle
 * @property {(error: ApiError | null) => void} report How the latest request went.
 */

/**
 * @typedef {object} Refresher
 * @property {() => void} soon Refreshes once the pause after the last refresh is over.
 * @property {() => void} now Refreshes without a pause, because the user is waiting.
 */

/** The pause is this many times as long as the work took, so that a slow request is made less often. */
const PAUSE_FACTOR = 4;
const MAX_PAUSE = 15_000;

async function waitUntilVisible() {
    while (document.hidden)
        await new Promise(resume => document.addEventListener("visibilitychange", resume, { once: true }));
}

/**
 * Does `work` whenever it is asked to, one at a time, and again after a failure.
 * @param {View} view
 * @param {number} interval The shortest pause, in milliseconds.
 * @param {() => Promise<void>} work
 * @returns {Refresher}
 */
export function refresher(view, interval, work) {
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
            await waitUntilVisible();
            if (view.signal.aborted) return;
            isWanted = isUrgent = false;
            const began = performance.now();
            await attempt();
            if (isUrgent) continue;
            const pause = Math.max(interval, Math.min(PAUSE_FACTOR * (performance.now() - began), MAX_PAUSE));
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
 * @param {number} interval
 * @param {() => Promise<void>} work
 */
export function poll(view, interval, work) {
    const repeater = refresher(view, interval, () => {
        repeater.soon();
        return work();
    });
    repeater.soon();
    return repeater;
}
