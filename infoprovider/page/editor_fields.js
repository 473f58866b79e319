// The controls of the editor's forms. They show the draft, and so follow it when an edit is undone.

import { h, render } from "./dom.js";
import { fieldId } from "./editor_actions.js";
import { gatewayMessage } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */

/** A control ignores its `value` and `checked` attributes once the user has changed it, so this applies them. */
export function renderControls(/** @type {HTMLElement} */ parent, /** @type {Content[]} */ ...content) {
    const focused = /** @type {HTMLInputElement | null} */ (document.activeElement);
    const valueBefore = focused?.defaultValue;
    render(parent, content);
    for (const control of /** @type {NodeListOf<HTMLInputElement>} */ (parent.querySelectorAll("input:not([type=file]), textarea"))) {
        // A field that is stored only when the user leaves it must keep what has been typed so far.
        const isBeingTyped = control === focused && control.defaultValue === valueBefore;
        if (control.type === "checkbox") control.checked = control.defaultChecked;
        else if (!isBeingTyped && control.value !== control.defaultValue) control.value = control.defaultValue;
    }
}

/** @param {Editor} editor @param {number | null} step @param {WorkflowProblem["field"]} field */
export function problemAt(editor, step, field) {
    return editor.problems.find(problem => problem.step === step && problem.field === field)?.message;
}

/** The line under a control, where a problem takes the place of the hint. */
export function hintLine(/** @type {string} */ id, /** @type {string | undefined} */ problem, /** @type {Content} */ hint) {
    return h("span.remark", { id: `${id}-hint`, class: problem && "problem" }, problem ? gatewayMessage(problem) : hint);
}

export const PLAIN_TEXT = { spellcheck: "false", autocapitalize: "off", autocomplete: "off" };

/**
 * @param {Editor} editor
 * @param {{ step: number | null, field: StepField, label: string, value: string, onInput: (text: string) => void,
 *     hint?: Content, placeholder?: string, rows?: number, isWide?: boolean }} options With `rows` it takes several lines.
 */
export function textField(editor, { step, field, label, value, onInput, hint, placeholder, rows, isWide }) {
    const id = fieldId(step, field);
    const problem = problemAt(editor, step, field);
    const attributes = {
        ...PLAIN_TEXT, id, placeholder, rows,
        "aria-invalid": problem && "true",
        "aria-describedby": `${id}-hint`,
        "oninput": (/** @type {Event} */ event) => onInput(/** @type {HTMLInputElement} */ (event.target).value),
    };
    return h("div.field", { key: field, class: isWide && "editor-wide" },
        h("label", { for: id }, label),
        rows ? h("textarea", attributes, value) : h("input", { ...attributes, value }),
        hintLine(id, problem, hint));
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => void} onChange @param {string | number} key */
export function checkbox(label, checked, onChange, key = label) {
    return h("label.editor-check", { key }, h("input", { type: "checkbox", checked, onchange: () => onChange(!checked) }), label);
}

/**
 * Several controls under one label and above one hint.
 * @param {Editor} editor
 * @param {{ step: number, field: WorkflowProblem["field"], label: string, hint?: Content }} options
 * @param {Content[]} controls
 */
export function fieldGroup(editor, { step, field, label, hint }, ...controls) {
    const id = fieldId(step, field);
    return h("fieldset.editor-wide", { "key": field, id, "tabindex": -1, "aria-describedby": `${id}-hint` },
        h("legend", {}, label), controls, hintLine(id, problemAt(editor, step, field), hint));
}

/** A hidden control, which opens the dialog for files when a button clicks it. */
export function fileChooser(/** @type {string} */ id, /** @type {boolean} */ multiple, /** @type {(files: File[]) => void} */ onChosen) {
    const onchange = (/** @type {Event} */ event) => {
        const input = /** @type {HTMLInputElement} */ (event.target);
        const files = [...(input.files ?? [])];
        // Otherwise the browser would stay silent if the same file were chosen again.
        input.value = "";
        if (files.length > 0) onChosen(files);
    };
    return h("input", { key: id, id, type: "file", hidden: true, multiple, onchange });
}
