// The form beside the picture, for the step or the arrow that is selected.

import { h } from "./dom.js";
import { connect, deleteSelected, fieldId, focusOn } from "./editor_actions.js";
import { checkbox, fieldGroup, problemAt, textField } from "./editor_fields.js";
import { onlyFields } from "./editor_file.js";
import { inputsField } from "./editor_inputs.js";
import { indexOf, labelOf, sitesOf, stepById, withField, withStepChanged, withoutArrow } from "./editor_model.js";
import { usesScratch } from "./editor_paths.js";
import * as format from "./format.js";
import { badge, cardHeading, chooser, gatewayMessage, linkTo, notice } from "./widgets.js";

const KEYS = [
    ["a", "Add a step"],
    ["Arrows", "Go to another step, or with Shift move this one"],
    ["Enter", "Edit the step; Escape comes back"],
    ["c", "Draw an arrow from the step: go to its end, and press Enter"],
    ["Delete", "Delete the step or the arrow"],
    ["Ctrl+Z", "Undo, or with Shift redo"],
    ["Ctrl+Enter", "Submit"],
];

function help() {
    return [
        cardHeading("How to draw"),
        h("p", {}, "Choose a step to edit it. To make another step wait for it, drag from the dot on its right to that step."),
        h("dl.editor-keys", {}, KEYS.map(([key, meaning]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, meaning)])),
    ];
}

function arrowForm(/** @type {Editor} */ editor, /** @type {Step} */ parent, /** @type {Step} */ child) {
    return [
        cardHeading("Arrow", h("button", { onclick: () => deleteSelected(editor) }, "Delete arrow")),
        h("p", {}, h("b", {}, format.line(labelOf(child))), " starts once ", h("b", {}, format.line(labelOf(parent))), " is done."),
    ];
}

function parentsField(/** @type {Editor} */ editor, /** @type {Step} */ step) {
    const { workflow } = editor.draft;
    const choice = (/** @type {Step} */ other) => {
        const onChange = (/** @type {boolean} */ isParent) =>
            isParent ? connect(editor, other.id, step.id) : editor.change(withoutArrow(workflow, other.id, step.id));
        return checkbox(format.line(labelOf(other)), step.after.includes(other.id), onChange, other.id);
    };
    const others = workflow.steps.filter(other => other !== step);
    return others.length > 0 && h("fieldset.editor-wide", { key: "after", id: "step-after" },
        h("legend", {}, "Starts after"), h("div.editor-choices", {}, others.map(choice)));
}

function siteHint(/** @type {Editor} */ editor, /** @type {Step} */ step) {
    const chosen = sitesOf(step);
    const remote = editor.sites?.find(site => chosen.includes(site.name) && /** @type {TaskJson | null} */ (site.settings)?.ssh);
    if (remote && !usesScratch(step) && step.fields.directory === "")
        return `The site ${remote.name} does not see this machine's files. Give the step inputs or outputs, or a directory such as ~/work.`;
    if (chosen.length === 0) return "If you choose none, htcgrid chooses the site.";
    return chosen.length === 1 ? "The step runs only at this site." : "The step runs at one of these sites.";
}

function sitesField(/** @type {Editor} */ editor, /** @type {Step} */ step) {
    const chosen = sitesOf(step);
    // A site that a file names is listed even if the gateway lacks it, so that it can be turned off.
    const names = new Set([...(editor.sites ?? []).map(site => site.name), ...chosen]);
    const choice = (/** @type {string} */ name) => checkbox(name, chosen.includes(name), isChosen => {
        const sites = isChosen ? [...chosen, name] : chosen.filter(other => other !== name);
        editor.change(withField(editor.draft.workflow, step.id, "site", sites.join(",")));
    });
    return fieldGroup(editor, { step: step.id, field: "site", label: "Sites", hint: siteHint(editor, step) },
        h("div.editor-choices", {}, [...names].map(choice)));
}

function keptField(/** @type {Editor} */ editor, /** @type {Step} */ step) {
    const row = (/** @type {string} */ name, /** @type {string} */ text, /** @type {Partial<Step>} */ without) => {
        const remove = () => {
            editor.change(withStepChanged(editor.draft.workflow, step.id, without));
            focusOn(fieldId(step.id, rows.length > 1 ? "kept" : "name"));
        };
        return h("li", { key: name }, h("pre", {}, text), h("button", { "aria-label": `Remove ${name}`, "onclick": remove }, "Remove"));
    };
    const fieldRows = (/** @type {"kept" | "keptResources"} */ member, /** @type {string} */ prefix) =>
        Object.entries(step[member]).map(([name, value]) => {
            const others = onlyFields(step[member], (_, other) => other !== name);
            return row(prefix + name, `${prefix}${name}: ${JSON.stringify(value)}`, { [member]: others });
        });
    const rows = [...fieldRows("kept", ""), ...fieldRows("keptResources", "resources.")];
    if (step.comments.length > 0) rows.push(row("the comments", step.comments.join("\n"), { comments: [] }));
    const hint = "The form has no control for these. They are saved and submitted as they are.";
    return rows.length > 0 && fieldGroup(editor, { step: step.id, field: "kept", label: "Kept as it was", hint }, h("ul.editor-rows", {}, rows));
}

function stepForm(/** @type {Editor} */ editor, /** @type {Step} */ step) {
    const index = indexOf(editor.draft.workflow, step);
    /** @param {StepField} field @param {string} label @param {Partial<Parameters<typeof textField>[1]>} options */
    const text = (field, label, options) => {
        const onInput = (/** @type {string} */ typed) =>
            editor.change(withField(editor.draft.workflow, step.id, field, typed), `${field} ${step.id}`);
        return textField(editor, { step: step.id, field, label, value: step.fields[field], onInput, ...options });
    };
    const chooseShell = (/** @type {boolean} */ usesShell) => editor.change(withStepChanged(editor.draft.workflow, step.id, { usesShell }));
    const commandHint = step.usesShell
        ? "It is run by bash. Here {} is plain text."
        : "The first word is the program. Quotes keep words together, but there are no pipes, patterns or variables.";
    const outputsHint = [
        "One path on each line. Outputs stay at the gateway until ", h("code", {}, "htcgrid fetch"), " or ", h("code", {}, "htcgrid wait"),
        " writes them, so later steps do not see them.",
    ];
    const { progress } = editor;
    const problem = problemAt(editor, step.id, null);
    return [
        cardHeading(`Step ${index}`, h("button", { onclick: () => deleteSelected(editor) }, "Delete step")),
        progress?.states[index - 1] && h("p.editor-task", {},
            badge(progress.states[index - 1]), h("a", { href: linkTo(progress.job.id, index) }, `Output and attempts of task ${progress.job.id}.${index}`)),
        problem && notice(gatewayMessage(problem), "failed"),
        h("div.editor-fields", { key: step.id },
            text("name", "Name", { isWide: true }),
            text("command", "Command", { isWide: true, rows: 3, hint: commandHint }),
            h("div.editor-wide", { key: "shell" }, chooser("How the command is run", [[true, "With bash"], [false, "Without a shell"]], step.usesShell, chooseShell)),
            parentsField(editor, step),
            sitesField(editor, step),
            h("h3.editor-wide", {}, "Needs"),
            text("cpus", "Cores", { placeholder: "1" }),
            text("gpus", "GPUs", { placeholder: "0" }),
            text("memory", "Memory", { placeholder: "no limit, or 4G" }),
            text("time", "Time", { placeholder: "no limit, or 2h" }),
            text("retries", "Retries", { placeholder: "0" }),
            h("h3.editor-wide", {}, "Files"),
            text("directory", "Directory", { placeholder: usesScratch(step) ? "a scratch directory" : "the workflow's" }),
            text("stdin", "Standard input", { placeholder: "none" }),
            text("stdout", "Standard output", { placeholder: "captured" }),
            text("stderr", "Standard error", { placeholder: "captured" }),
            h("p.remark.editor-wide", {}, `In these paths and in outputs, {} is the step's number, ${index}.`),
            inputsField(editor, step),
            text("outputs", "Outputs", { isWide: true, rows: 2, hint: outputsHint }),
            keptField(editor, step)),
    ];
}

export function selectionForm(/** @type {Editor} */ editor) {
    const { selection, draft: { workflow } } = editor;
    if (!selection) return help();
    const step = stepById(workflow, selection.step);
    return selection.parent === undefined ? stepForm(editor, step) : arrowForm(editor, stepById(workflow, selection.parent), step);
}
