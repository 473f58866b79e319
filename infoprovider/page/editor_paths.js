// Which files a step needs, and under which names. These are the rules of cli/submission/task_file.cpp and inputs.cpp.

import { indexOf, outputsOf } from "./editor_model.js";
import { splitWords } from "./editor_words.js";

/** Whether the path is relative and has no "..", so that it means the same in a scratch directory. */
export function staysInside(/** @type {string} */ path) {
    return path !== "" && !path.startsWith("/") && !path.split("/").includes("..");
}

export function isRelative(/** @type {string} */ path) {
    return !path.startsWith("/") && !path.startsWith("~/");
}

/** Resolves "." and "..", and removes the slashes that are not needed. */
export function normalPath(/** @type {string} */ path) {
    /** @type {string[]} */
    const parts = [];
    for (const part of path.split("/")) {
        if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
        else if (part !== "" && part !== ".") parts.push(part);
    }
    return (path.startsWith("/") ? "/" : "") + parts.join("/");
}

export function lastName(/** @type {string} */ path) {
    return normalPath(path).replace(/.*\//s, "");
}

/** A relative path keeps its directories, and any other input arrives under its last name. */
export function nameInScratch(/** @type {string} */ path) {
    return staysInside(normalPath(path)) ? normalPath(path) : lastName(path);
}

/** Replaces {} and its other forms, as libhtcgrid/model/placeholders.cpp does. An index has no directory. */
export function withIndex(/** @type {string} */ path, /** @type {number} */ index) {
    return path.replace(/\{\}|(?<!\$)\{(?:#|\.|\/|\/\.|\/\/)\}/g, form => (form === "{//}" ? "." : `${index}`));
}

export function usesScratch(/** @type {Step} */ step) {
    const { inputs, url_inputs, url_outputs, new_files_are_outputs, scratch, bare_scratch } = step.kept;
    const lists = [step.inputs, outputsOf(step), inputs, url_inputs, url_outputs];
    return lists.some(list => list?.length > 0) || [new_files_are_outputs, scratch, bare_scratch].includes(true);
}

/** Returns the step's program if it is named by a path, and so is not looked for on the PATH. */
export function programPathOf(/** @type {Step} */ step) {
    const program = step.usesShell ? "" : splitWords(step.fields.command).words[0] ?? "";
    return program.includes("/") ? program : "";
}

/**
 * Returns the files that travel although the step does not list them: in a scratch directory it needs its program
 * and its standard input, if their paths are relative.
 */
export function impliedInputsOf(/** @type {Workflow} */ workflow, /** @type {Step} */ step) {
    if (!usesScratch(step)) return [];
    const listed = [...step.inputs, ...(step.kept.inputs ?? []).map((/** @type {TaskJson} */ input) => input.name)].map(normalPath);
    return [{ path: programPathOf(step), role: "program" }, { path: step.fields.stdin, role: "standard input" }]
        .filter(({ path }) => staysInside(path))
        .map(({ path, role }) => ({ path: withIndex(path, indexOf(workflow, step)), role }))
        .filter(({ path }) => !listed.includes(normalPath(path)));
}

/** Returns the path of each file that must be uploaded for the step. */
export function neededInputsOf(/** @type {Workflow} */ workflow, /** @type {Step} */ step) {
    const implied = impliedInputsOf(workflow, step).map(({ path }) => path);
    return [...new Set([...step.inputs, ...implied].map(normalPath))];
}

export function uploadFor(/** @type {Workflow} */ workflow, /** @type {string} */ path) {
    return workflow.uploads.find(upload => upload.path === normalPath(path));
}

/** @returns {Workflow} */
export function withUpload(/** @type {Workflow} */ workflow, /** @type {Upload} */ upload) {
    const path = normalPath(upload.path);
    return { ...workflow, uploads: [...workflow.uploads.filter(other => other.path !== path), { ...upload, path }] };
}
