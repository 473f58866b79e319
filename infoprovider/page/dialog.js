// Dialogs and toasts, which appear above a view.

import { ApiError } from "./api.js";
import { FieldError } from "./description.js";
import { byId, create, h, render } from "./dom.js";
import * as format from "./format.js";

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

/** Does what the user has asked for, and shows a toast if the gateway refuses. */
export async function withFailureToast(/** @type {() => Promise<void>} */ work) {
    try {
        await work();
    } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        toast(format.sentence(error.message), true);
    }
}

/**
 * Shows a modal form, which stays open until `act` has succeeded or the user gives up.
 * @param {string} title
 * @param {string} explanation
 * @param {{ name: string, label: string, value?: string, placeholder?: string }[]} fields
 * @param {string} submitLabel
 * @param {(values: Record<string, string>) => Promise<void>} act
 */
export function showForm(title, explanation, fields, submitLabel, act) {
    const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
    const problem = create(h("p.problem", { role: "alert" }));
    async function onsubmit(/** @type {Event} */ event) {
        event.preventDefault();
        const values = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, `${value}`.trim()]));
        try {
            await act(values);
            dialog.close();
        } catch (error) {
            if (!(error instanceof ApiError || error instanceof FieldError)) throw error;
            render(problem, format.sentence(error.message));
        }
    }
    const form = /** @type {HTMLFormElement} */ (create(h("form.stack", { onsubmit },
        h("p", {}, explanation),
        fields.map(({ name, label, value, placeholder }) => h("div.field", {},
            h("label", { for: `dialog-${name}` }, label),
            h("input", { name, value, placeholder, id: `dialog-${name}`, autocomplete: "off", spellcheck: "false" }))),
        problem,
        h("footer", {}, h("button", { type: "button", onclick: () => dialog.close() }, "Close"), h("button.primary", {}, submitLabel)))));
    render(dialog, h("h2", { id: "dialog-title" }, title), form);
    dialog.onclose = null;
    dialog.showModal();
}
