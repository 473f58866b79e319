// A step's input files: the part of the form that lists them, and their upload to the gateway.

import { ApiError, post, put } from "./api.js";
import { byId, h } from "./dom.js";
import { fieldId, focusOn } from "./editor_actions.js";
import { PLAIN_TEXT, checkbox, fieldGroup, fileChooser } from "./editor_fields.js";
import { stepById, withStepChanged } from "./editor_model.js";
import { impliedInputsOf, lastName, neededInputsOf, normalPath, programPathOf, uploadFor, withUpload } from "./editor_paths.js";
import * as format from "./format.js";

const PIECE_BYTES = 1024 ** 2;
/** A browser can compute a digest only of a file that it holds in memory as a whole. */
const MAX_FILE_BYTES = 1024 ** 3;

async function isStored(/** @type {string} */ digest) {
    return /** @type {boolean} */ ((await post(`/v1/files/${digest}`)).stored);
}

async function contentOf(/** @type {File} */ file) {
    if (file.size > MAX_FILE_BYTES) {
        const remedy = "save the workflow, and run it from the command line";
        throw new ApiError("too_large", `'${file.name}' is larger than the ${format.size(MAX_FILE_BYTES)} that the page can send: ${remedy}`);
    }
    try {
        return await file.arrayBuffer();
    } catch {
        throw new ApiError("invalid", `the browser cannot read '${file.name}'`);
    }
}

async function upload(/** @type {Editor} */ editor, /** @type {File} */ file) {
    const content = await contentOf(file);
    const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
    const digest = Array.from(hash, byte => byte.toString(16).padStart(2, "0")).join("");
    const pieces = (await isStored(digest)) ? 0 : Math.max(Math.ceil(file.size / PIECE_BYTES), 1);
    for (let piece = 0; piece < pieces; piece += 1) {
        editor.say(`Uploading ${file.name}: ${Math.floor((100 * piece) / pieces)}%`);
        const offset = piece * PIECE_BYTES;
        await put(`/v1/files/${digest}?size=${file.size}&offset=${offset}`, new Blob([content.slice(offset, offset + PIECE_BYTES)]));
    }
    // A browser does not tell a file's permissions, so a script or a binary program is known by its first bytes.
    return { digest, executable: /^(#!|\x7fELF)/.test(new TextDecoder().decode(content.slice(0, 4))) };
}

/**
 * Uploads files for a step. Each becomes the input that has its name, or else a new one.
 * @param {Editor} editor @param {number} id @param {File[]} files @param {string} [chosenPath] The input that the file is for.
 */
function addFiles(editor, id, files, chosenPath) {
    return editor.attempt(async () => {
        for (const file of files) {
            const { digest, executable } = await upload(editor, file);
            // The user may have edited the workflow during the upload.
            let { workflow } = editor.draft;
            const step = stepById(workflow, id);
            if (!step) return editor.say("");
            const knownPath = chosenPath ?? neededInputsOf(workflow, step).find(needed => lastName(needed) === file.name);
            if (knownPath === undefined) workflow = withStepChanged(workflow, id, { inputs: [...step.inputs, file.name] });
            const path = knownPath ?? file.name;
            const isProgram = normalPath(path) === normalPath(programPathOf(step));
            editor.change(withUpload(workflow, { path, digest, executable: executable || isProgram }));
        }
        editor.say(files.length === 1 ? `The file ${files[0].name} is uploaded.` : `${files.length} files are uploaded.`);
    });
}

/**
 * The gateway removes a file that no job uses, and a draft can be older than that.
 * @returns {Promise<Upload[]>}
 */
export async function findLostUploads(/** @type {Workflow} */ workflow) {
    const needed = workflow.steps.flatMap(step => neededInputsOf(workflow, step));
    const lost = [];
    for (const stored of workflow.uploads) {
        if (needed.includes(stored.path) && !(await isStored(stored.digest))) lost.push(stored);
    }
    return lost;
}

/** The uploaded file goes with its input, unless the new path already stands for another file. */
function renameInput(/** @type {Editor} */ editor, /** @type {Step} */ step, /** @type {number} */ position, /** @type {string} */ path) {
    if (path.trim() === "") return editor.draw();
    const { workflow } = editor.draft;
    const stored = uploadFor(workflow, step.inputs[position]);
    const isTaken = workflow.steps.some(other => neededInputsOf(workflow, other).includes(normalPath(path))) && uploadFor(workflow, path);
    const renamed = withStepChanged(workflow, step.id, { inputs: step.inputs.map((old, at) => (at === position ? path : old)) });
    editor.change(stored && !isTaken ? withUpload(renamed, { ...stored, path }) : renamed);
}

export function inputsField(/** @type {Editor} */ editor, /** @type {Step} */ step) {
    const { workflow } = editor.draft;

    function fileControls(/** @type {string} */ path, /** @type {string} */ chooserId) {
        const stored = uploadFor(workflow, path);
        const verb = stored ? "Replace" : "Choose";
        return [
            h("span.remark", {}, stored ? "Uploaded" : "Not chosen yet"),
            stored && checkbox("Executable", stored.executable, executable => editor.change(withUpload(workflow, { ...stored, executable }))),
            h("button", { "key": "choose", "aria-label": `${verb} the file for ${path}`, "onclick": () => byId(chooserId).click() }, `${verb}…`),
            fileChooser(chooserId, false, files => addFiles(editor, step.id, files, path)),
        ];
    }

    function listedInput(/** @type {string} */ path, /** @type {number} */ position) {
        const onchange = (/** @type {Event} */ event) => renameInput(editor, step, position, /** @type {HTMLInputElement} */ (event.target).value);
        const remove = () => {
            editor.change(withStepChanged(workflow, step.id, { inputs: step.inputs.filter((_, at) => at !== position) }));
            focusOn(fieldId(step.id, "inputs"));
        };
        return h("li", { key: position },
            h("input", { ...PLAIN_TEXT, "value": path, "aria-label": `Path of input ${position + 1}`, onchange }),
            fileControls(path, `input-file-${position + 1}`),
            h("button", { "aria-label": `Remove the input ${path}`, "onclick": remove }, "Remove"));
    }

    const impliedInput = (/** @type {{ path: string, role: string }} */ { path, role }) =>
        h("li", { key: role },
            h("p", {}, h("code", {}, format.line(path)), ` travels too, as the ${role}.`),
            fileControls(path, `input-file-${role.replace(" ", "-")}`));

    const hint = "With inputs or outputs, the step runs in an empty scratch directory. The saved file has only the paths.";
    return fieldGroup(editor, { step: step.id, field: "inputs", label: "Inputs", hint },
        h("ul.editor-rows", {}, step.inputs.map(listedInput), impliedInputsOf(workflow, step).map(impliedInput)),
        h("button", { onclick: () => byId("input-files").click() }, "Add files…"),
        fileChooser("input-files", true, files => addFiles(editor, step.id, files)));
}
