// What appears above a view: a question, or a passing message.

import { byId, h, render } from "./dom.js";

let toastTimer = 0;

/** A screen reader speaks it too. */
export function toast(/** @type {string} */ words, isFailure = false) {
    const element = byId("toast");
    element.className = isFailure ? "failed" : "";
    render(element, words);
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => render(element), isFailure ? 10_000 : 4000);
}

/**
 * The first answer has the focus, and Escape gives it too.
 * @param {string} title
 * @param {import("./dom.js").Content} content
 * @param {string} harmless
 * @param {string} [drastic]
 * @returns {Promise<boolean>} Whether the drastic one was chosen.
 */
export function ask(title, content, harmless, drastic) {
    const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
    render(dialog,
        h("h2", { id: "dialog-title" }, title),
        content,
        h("footer", {},
            h("button", { autofocus: true, onclick: () => dialog.close("no") }, harmless),
            drastic && h("button.danger", { onclick: () => dialog.close("yes") }, drastic)));
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise(answer => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}
