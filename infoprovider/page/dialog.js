// Dialogs and toasts, which appear above a view.

import { byId, h, render } from "./dom.js";

let toastTimer = 0;

/** Shows a message for a few seconds. A screen reader speaks it too. */
export function toast(/** @type {string} */ words, isFailure = false) {
    const element = byId("toast");
    element.className = isFailure ? "failed" : "";
    render(element, words);
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => render(element), isFailure ? 10_000 : 4000);
}

/**
 * Shows a modal dialog. The safe button has the focus, and Escape chooses it too.
 * @param {string} title
 * @param {import("./dom.js").Content} content
 * @param {string} safeLabel
 * @param {string} [dangerLabel]
 * @returns {Promise<boolean>} Whether the dangerous button was chosen.
 */
export function showDialog(title, content, safeLabel, dangerLabel) {
    const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
    render(dialog,
        h("h2", { id: "dialog-title" }, title),
        content,
        h("footer", {},
            h("button", { autofocus: true, onclick: () => dialog.close("no") }, safeLabel),
            dangerLabel && h("button.danger", { onclick: () => dialog.close("yes") }, dangerLabel)));
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise(answer => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}
