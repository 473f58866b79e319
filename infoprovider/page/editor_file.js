// Converts between a workflow and the --tasks file format, which docs/guide/tasks.md describes.

import { FileError, readWrittenTasks } from "./editor_json.js";
import { MAX_STEPS, cycleProblem, emptyStep, emptyWorkflow, outputsOf, stepById, unusedName, withArrow } from "./editor_model.js";
import { uploadFor, withUpload } from "./editor_paths.js";
import { joinWords, splitWords } from "./editor_words.js";
import * as format from "./format.js";

/** @typedef {import("./editor_json.js").WrittenTask} WrittenTask */

/** The fields of the API's TaskSpec that the form has no control for. A test compares them with the schema. */
const KEPT_FIELDS = [
    "bare_scratch", "builtin", "clean_environment", "command_label", "constraint", "container", "cpu_time",
    "environment", "exit_rules", "inline_input", "literal_braces", "max_memory", "max_time", "may_exceed_memory",
    "new_files_are_outputs", "own_allocation", "pin", "priority", "private_directory", "private_files",
    "private_variables", "processes", "qos", "reservation", "result_suffix", "scratch", "search_directory", "skip",
    "soft_limits", "source_paths", "stdin_digest", "streams", "throttle", "umask", "url_inputs", "url_outputs",
    "version", "warning", "wrapper",
];
const TEXT_FIELDS = /** @type {const} */ (["site", "directory", "stdin", "stdout", "stderr"]);
const EDITED_FIELDS = ["name", "after", "command", "shell", "resources", "retries", "inputs", "outputs", ...TEXT_FIELDS];
const RESOURCE_FIELDS = ["cpus", "memory", "gpus", "time", "mode", "nodes", "ranks"];
const MEBIBYTE = 1024 ** 2;

/** A mistake in one task. The caller knows its line. */
class TaskError extends Error {}

function isObject(/** @type {unknown} */ value) {
    return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isEmpty(/** @type {unknown} */ value) {
    return value === null || value === undefined || value === "" || (typeof value === "object" && Object.keys(value).length === 0);
}

/** @param {TaskJson} object @param {(value: any, name: string) => boolean} isWanted @returns {TaskJson} */
export function onlyFields(object, isWanted) {
    return Object.fromEntries(Object.entries(object).filter(([name, value]) => isWanted(value, name)));
}

function withoutEmptyFields(/** @type {TaskJson} */ object) {
    return onlyFields(object, value => !isEmpty(value));
}

function checkFieldNames(/** @type {TaskJson} */ task) {
    for (const name of Object.keys(task)) {
        if (RESOURCE_FIELDS.includes(name))
            throw new TaskError(`'${name}' belongs in 'resources', as in "resources": {"${name}": ...}.`);
        if (EDITED_FIELDS.includes(name) || KEPT_FIELDS.includes(name)) continue;
        const meant = new Map([["cwd", "directory"], ["env", "environment"]]).get(name);
        throw new TaskError(`A task has no field '${name}'${meant ? `: write '${meant}'` : ""}.`);
    }
    if ("command" in task && "shell" in task) throw new TaskError("A task has 'command' or 'shell', and not both.");
    if (typeof task.command === "string")
        throw new TaskError(`'command' is a list, as in ["echo", "hello"]. For a command in one string write 'shell'.`);
}

/** @returns {string} */
function readText(/** @type {any} */ value, /** @type {string} */ field) {
    if (value?.base64 !== undefined)
        throw new TaskError(`'${field}' is given as bytes, which the page cannot edit. Run this from the command line.`);
    if (typeof (value ?? "") !== "string") throw new TaskError(`'${field}' takes text in quotes.`);
    return value ?? "";
}

/**
 * A single text stands for a list of one.
 * @returns {any[]}
 */
function readList(/** @type {unknown} */ value, /** @type {string} */ field) {
    if (typeof value === "string") return [value];
    if (!Array.isArray(value ?? [])) throw new TaskError(`'${field}' takes a list.`);
    return /** @type {any[]} */ (value ?? []);
}

function readNumber(/** @type {unknown} */ value, /** @type {string} */ field) {
    if (typeof (value ?? 0) !== "number") throw new TaskError(`'${field}' takes a number, without quotes.`);
    return `${value ?? ""}`;
}

/** Writes a number of bytes with a unit, and without rounding. */
function readMemory(/** @type {unknown} */ memory) {
    if (typeof memory !== "number") return readText(memory, "memory");
    if (memory > 0 && memory < MEBIBYTE)
        throw new TaskError(`A memory of ${memory} is in bytes, which is too little. Write a size such as "${memory}M".`);
    const bytes = Math.round(memory);
    const power = [4, 3, 2].find(larger => bytes > 0 && bytes % 1024 ** larger === 0) ?? 1;
    return `${bytes / 1024 ** power}${" KMGT"[power]}`;
}

/** Writes a number of seconds with a unit, and without rounding. */
function readTime(/** @type {unknown} */ time) {
    if (typeof time !== "number") return readText(time, "time");
    if (time === 0 || time % 60 !== 0) return `${time}s`;
    return time % 3600 === 0 ? `${time / 3600}h` : `${time / 60}m`;
}

function readOutputs(/** @type {unknown} */ outputs) {
    const paths = readList(outputs, "outputs").map(path => readText(path, "outputs"));
    if (paths.some(path => /[\r\n]/.test(path) || path.trim() === ""))
        throw new TaskError("The page cannot edit an output whose name is blank or has a line break.");
    return paths.join("\n");
}

/** Returns a step without its arrows. A value that the form can correct, such as a wrong unit, is accepted. */
function readStep(/** @type {WrittenTask} */ { task, comments }, /** @type {number} */ id) {
    if (!isObject(task)) throw new TaskError('A task is an object, as in {"command": ["echo", "hello"]}.');
    checkFieldNames(task);
    if (!isObject(task.resources ?? {})) throw new TaskError(`'resources' takes an object, as in {"cpus": 2}.`);
    const { cpus, memory, time, gpus, ...keptResources } = task.resources ?? {};
    const words = readList(task.command, "command").map(word => (typeof word === "number" ? `${word}` : readText(word, "command")));

    const step = emptyStep(id, readText(task.name, "name"));
    step.usesShell = words.length === 0;
    step.fields.command = step.usesShell ? readText(task.shell, "shell") : joinWords(words);
    for (const field of TEXT_FIELDS) step.fields[field] = readText(task[field], field);
    step.fields.cpus = readNumber(cpus, "cpus");
    step.fields.gpus = readNumber(gpus, "gpus");
    step.fields.retries = readNumber(task.retries, "retries");
    step.fields.memory = readMemory(memory);
    step.fields.time = readTime(time);
    step.fields.outputs = readOutputs(task.outputs);
    step.kept = onlyFields(task, (_, name) => KEPT_FIELDS.includes(name));
    for (const input of readList(task.inputs, "inputs")) {
        const path = readText(isObject(input) ? input.name : input, "inputs");
        // An input with a digest is a file that the gateway has, and not one to be chosen.
        if (input?.digest) step.kept.inputs = [...(step.kept.inputs ?? []), input];
        else step.inputs.push(path);
    }
    return { ...step, keptResources, comments };
}

/** @template T @param {WrittenTask} written @param {() => T} read */
function atLineOf(written, read) {
    try {
        return read();
    } catch (error) {
        throw error instanceof TaskError ? new FileError(written.line, error.message) : error;
    }
}

function workflowOf(/** @type {WrittenTask[]} */ tasks) {
    if (tasks.length === 0) throw new FileError(null, "It has no tasks.");
    if (tasks.length > MAX_STEPS)
        throw new FileError(null, `It has ${format.number(tasks.length)} tasks, and the editor takes ${MAX_STEPS}. Run it from the command line.`);
    const steps = tasks.map((written, at) => atLineOf(written, () => readStep(written, at + 1)));
    const names = steps.map(step => step.fields.name);
    let workflow = { ...emptyWorkflow(), steps };
    tasks.forEach((written, at) => atLineOf(written, () => {
        if (names[at] !== "" && names.indexOf(names[at]) < at) throw new TaskError(`An earlier task is also named '${names[at]}'.`);
        for (const name of readList(written.task.after, "after").map(value => readText(value, "after"))) {
            const parent = name === "" ? undefined : steps[names.indexOf(name)];
            if (!parent) throw new TaskError(`It comes after '${name}', but no task has that name.`);
            const problem = cycleProblem(workflow, parent.id, steps[at].id);
            if (problem) throw new TaskError(problem);
            workflow = withArrow(workflow, parent.id, steps[at].id);
        }
    }));
    // An arrow can lead only from a task that has a name.
    for (const { id, fields } of workflow.steps) fields.name ||= unusedName(workflow.steps.map(step => step.fields.name), "task", id);
    return workflow;
}

/**
 * Throws a FileError.
 * @returns {Workflow}
 */
export function workflowFromFile(/** @type {string} */ fileName, /** @type {Uint8Array} */ bytes) {
    const { tasks, comments } = readWrittenTasks(bytes);
    return { ...workflowOf(tasks), name: fileName.replace(/\.\w+$/, ""), comments };
}

/**
 * Throws a FileError, whose line is the index of a task.
 * @param {{ name: Bytes, directory: Bytes, tasks: TaskJson[] }} job As GET /v1/jobs/N/description returns it.
 * @returns {Workflow}
 */
export function workflowFromJob(job) {
    if (typeof job.directory !== "string") throw new FileError(null, "The name of its directory is not UTF-8 text.");
    let uploaded = emptyWorkflow();
    /** A saved file can name only one file by each path, so a second file of that name stays a digest. */
    const pathOrDigest = (/** @type {TaskJson} */ input) => {
        const { name, digest, executable } = input;
        if (typeof name !== "string" || (uploadFor(uploaded, name)?.digest ?? digest) !== digest) return withoutEmptyFields(input);
        uploaded = withUpload(uploaded, { path: name, digest, executable });
        return name;
    };
    const tasks = job.tasks.map(({ max_memory: mostMemory, max_time: mostTime, ...spec }, at) => {
        const resources = { ...spec.resources };
        if (mostMemory > resources.memory) resources.memory = `${readMemory(resources.memory)}..${readMemory(mostMemory)}`;
        if (mostTime > resources.time) resources.time = `${readTime(resources.time)}..${readTime(mostTime)}`;
        const task = withoutEmptyFields({
            ...spec,
            directory: spec.directory === job.directory ? null : spec.directory,
            resources,
            inputs: spec.inputs?.map(pathOrDigest),
        });
        return { task, line: at + 1, comments: [] };
    });
    return { ...workflowOf(tasks), name: format.text(job.name), directory: job.directory, uploads: uploaded.uploads };
}

/** Text that is not a number is saved as it is, and the command line then refuses it as the form does. */
function numberIfValid(/** @type {string} */ typed) {
    return /^\s*(\d+\.?\d*|\.\d+)\s*$/.test(typed) ? Number(typed) : typed.trim();
}

/** Returns the step as the saved file has it. */
export function writtenTaskOf(/** @type {Workflow} */ workflow, /** @type {Step} */ step) {
    const { fields } = step;
    const { inputs: storedInputs = [], ...kept } = step.kept;
    const resources = withoutEmptyFields({
        cpus: numberIfValid(fields.cpus),
        memory: fields.memory.trim(),
        time: fields.time.trim(),
        gpus: numberIfValid(fields.gpus),
    });
    const edited = withoutEmptyFields({
        name: fields.name,
        after: step.after.map(id => stepById(workflow, id).fields.name),
        ...(step.usesShell ? { shell: fields.command } : { command: splitWords(fields.command).words }),
        resources: { ...resources, ...step.keptResources },
        retries: numberIfValid(fields.retries),
        ...Object.fromEntries(TEXT_FIELDS.map(field => [field, fields[field]])),
        inputs: [...step.inputs, ...storedInputs],
        outputs: outputsOf(step),
    });
    return { ...edited, ...kept };
}

export function fileTextOf(/** @type {Workflow} */ workflow) {
    const lines = workflow.steps.flatMap(step => [...step.comments, JSON.stringify(writtenTaskOf(workflow, step))]);
    return [...lines, ...workflow.comments].map(line => `${line}\n`).join("");
}

export function jobNameOf(/** @type {Workflow} */ workflow) {
    return workflow.name.trim() || "workflow";
}

/** Leaves out the characters that a browser would replace, so that the page can tell the name of the saved file. */
export function fileNameOf(/** @type {Workflow} */ workflow) {
    return `${jobNameOf(workflow).replace(/[^\p{L}\p{N}_.-]+|^[.-]/gu, "_").slice(0, 60)}.jsonl`;
}
