// What has been typed into a form. The gateway keeps it, so that it outlasts a reload and a login.

import { ApiError, currentLogin, get, put } from "./api.js";

const SAVE_DELAY = 300;

/** @typedef {"job" | "workflow"} Form */

/** The browser has a draft only until the gateway has taken it, which it cannot once the login has ended. */
function unsavedKey(/** @type {Form} */ form) {
    return `htcgrid.draft.${form}.${currentLogin()?.user}`;
}

/** @type {Map<Form, number>} */
const timers = new Map();

async function sendDraft(/** @type {Form} */ form, /** @type {string} */ key, /** @type {string} */ text) {
    try {
        await put(`/v1/drafts/${form}`, { text });
        if (sessionStorage.getItem(key) === text) sessionStorage.removeItem(key);
    } catch (error) {
        if (!(error instanceof ApiError)) throw error;
    }
}

/** @param {Form} form @param {object} draft */
export function saveDraft(form, draft) {
    const [key, text] = [unsavedKey(form), JSON.stringify(draft)];
    sessionStorage.setItem(key, text);
    clearTimeout(timers.get(form));
    timers.set(form, setTimeout(sendDraft, SAVE_DELAY, form, key, text));
}

/** @param {Form} form @returns {Promise<any>} It is null if there is no draft. */
export async function loadDraft(form) {
    const { text } = await get(`/v1/drafts/${form}`);
    const unsaved = sessionStorage.getItem(unsavedKey(form));
    if (unsaved) await sendDraft(form, unsavedKey(form), unsaved);
    return JSON.parse(unsaved ?? (text || "null"));
}
