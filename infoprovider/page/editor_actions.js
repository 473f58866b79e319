// The edits that the picture, the form and the keyboard have in common, and where each leaves the focus.

import * as model from "./editor_model.js";

/** Ids of elements have a prefix, since the workflow and a step both have a name and a directory. */
export function fieldId(/** @type {number | null} */ step, /** @type {string | null} */ field) {
    return `${step === null ? "workflow" : "step"}-${field ?? "name"}`;
}

export function focusOn(/** @type {string} */ id) {
    document.getElementById(id)?.focus();
}

export function select(/** @type {Editor} */ editor, /** @type {EditorSelection | null} */ selection) {
    editor.selection = selection;
    editor.draw();
}

export function addStep(/** @type {Editor} */ editor) {
    if (editor.draft.workflow.steps.length >= model.MAX_STEPS) return editor.say(`The editor takes ${model.MAX_STEPS} steps.`, true);
    const workflow = model.withNewStep(editor.draft.workflow);
    const { id } = workflow.steps[workflow.steps.length - 1];
    editor.selection = { step: id };
    editor.change(workflow);
    document.getElementById(`box-${id}`)?.scrollIntoView({ block: "nearest", inline: "nearest" });
    const name = /** @type {HTMLInputElement} */ (document.getElementById(fieldId(id, "name")));
    name.focus();
    name.select();
}

export function deleteSelected(/** @type {Editor} */ editor) {
    if (!editor.selection) return;
    const { workflow } = editor.draft;
    const { step, parent } = editor.selection;
    const name = (/** @type {number} */ id) => model.labelOf(model.stepById(workflow, id));
    if (parent === undefined) {
        editor.change(model.withoutStep(workflow, step));
        editor.say(`The step ${name(step)} is deleted. Undo brings it back.`);
        focusOn("add-step");
    } else {
        editor.change(model.withoutArrow(workflow, parent, step));
        editor.say(`${name(step)} no longer starts after ${name(parent)}.`);
        focusOn(`box-${step}`);
    }
}

export function startConnecting(/** @type {Editor} */ editor, /** @type {number} */ parent) {
    editor.connectingFrom = parent;
    const name = model.labelOf(model.stepById(editor.draft.workflow, parent));
    editor.say(`Choose the step that starts after ${name}, or press Escape.`);
}

export function stopConnecting(/** @type {Editor} */ editor) {
    editor.connectingFrom = null;
    editor.say("");
}

/** Adds an arrow, or says why there can be none. */
export function connect(/** @type {Editor} */ editor, /** @type {number} */ parent, /** @type {number} */ child) {
    const { workflow } = editor.draft;
    editor.connectingFrom = null;
    const problem = model.cycleProblem(workflow, parent, child);
    if (problem) return editor.say(problem, true);
    const step = model.stepById(workflow, child);
    if (!step.after.includes(parent)) editor.change(model.withArrow(workflow, parent, child));
    editor.say(`${model.labelOf(step)} starts after ${model.labelOf(model.stepById(workflow, parent))}.`);
}

/** Opens the form at the field that has the problem. */
export function goToProblem(/** @type {Editor} */ editor, /** @type {WorkflowProblem} */ { step, field }) {
    select(editor, step === null ? editor.selection : { step });
    focusOn(fieldId(step, field));
}
