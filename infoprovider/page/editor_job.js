// Turns a workflow into the job that `htcgrid run --tasks` would make of its saved file, and finds what prevents that.

import { FieldError, parseDuration, parseSize } from "./description.js";
import { fileNameOf, jobNameOf, writtenTaskOf } from "./editor_file.js";
import { indexOf, labelOf, outputsOf, sitesOf } from "./editor_model.js";
import {
    isRelative, nameInScratch, neededInputsOf, normalPath, staysInside, uploadFor, usesScratch, withIndex,
} from "./editor_paths.js";
import { joinWords, splitWords } from "./editor_words.js";
import * as format from "./format.js";

/** @typedef {Omit<WorkflowProblem, "step">} StepProblem */

const PARSERS = { memory: parseSize, time: parseDuration };

/** @type {[WorkflowProblem["field"], RegExp][]} The gateway names no field, so the first match in its words decides. */
const FIELD_PATTERNS = [
    ["outputs", /output file/], ["inputs", /input file/], ["stdout", /cannot write|would empty/], ["gpus", /\bgpus?\b/i],
    ["memory", /\bmemory\b/], ["cpus", /\b(cpus|cores?)\b/], ["time", /\btime\b/], ["retries", /\bretries\b/],
    ["directory", /\bdirectory\b/], ["name", /\bits name\b/], ["site", /\bsite\b/],
];

/** Parses an amount such as "2G", or a range such as "2G..16G". Throws a FieldError. */
function parseRange(/** @type {"memory" | "time"} */ field, /** @type {string} */ typed) {
    const ends = typed.split("..").map(end => end.trim());
    const [least, most] = ends.map(end => PARSERS[field](end));
    if (ends.length > 2 || (ends.length === 2 && !(least > 0 && least <= most)))
        throw new FieldError(field, `Give a range from its least to its most, such as ${field === "time" ? "1h..4h" : "2G..16G"}.`);
    return { least, most };
}

/** Whether the command line takes the image for a file without having to look for one. */
function isImageFile(/** @type {string} */ image) {
    return /^\.|\.(sif|simg|sqsh|img|tar)$/.test(image);
}

function containerOf(/** @type {Step} */ step) {
    const { container } = step.kept;
    return typeof container === "string" ? { image: container } : container;
}

function isRelativeImage(/** @type {unknown} */ image) {
    return typeof image === "string" && isRelative(image) && !image.includes(":");
}

/** @returns {Generator<StepProblem>} */
function* nameAndCommandProblems(/** @type {Workflow} */ workflow, /** @type {Step} */ step) {
    const { name, command } = step.fields;
    if (name.trim() === "") yield { field: "name", message: "Give the step a name." };
    if (/^-?\d+$/.test(name)) yield { field: "name", message: "A number would be taken for an index. Add a letter." };
    if (workflow.steps.some(other => other !== step && other.fields.name === name))
        yield { field: "name", message: "Another step has this name." };
    if (command.trim() === "" && !step.kept.skip && !step.kept.wrapper)
        yield { field: "command", message: "Give a command to run.", isUnfinished: true };
    if (!step.usesShell && splitWords(command).hasOpenQuote) yield { field: "command", message: "A quote is not closed." };
}

/** @returns {Generator<StepProblem>} */
function* needsProblems(/** @type {Step} */ step, /** @type {Site[] | null} */ sites) {
    const { cpus, gpus, retries } = step.fields;
    if (!/^(0*[1-9]\d*)?$/.test(cpus.trim())) yield { field: "cpus", message: "Give a whole number, 1 or more." };
    if (!/^(\d+\.?\d*|\.\d+)?$/.test(gpus.trim())) yield { field: "gpus", message: "Give a number, such as 1 or 0.5." };
    if (!/^\d*$/.test(retries.trim())) yield { field: "retries", message: "Give a whole number." };
    for (const field of /** @type {const} */ (["memory", "time"])) {
        try {
            parseRange(field, step.fields[field]);
        } catch (error) {
            if (!(error instanceof FieldError)) throw error;
            yield { field, message: error.message };
        }
    }
    for (const name of sitesOf(step)) {
        if (sites && !sites.some(site => site.name === name)) yield { field: "site", message: `There is no site '${name}'.` };
    }
}

/** @param {Workflow} workflow @param {Step} step @param {Map<string, Step>} writers @returns {Generator<StepProblem>} */
function* fileProblems(workflow, step, writers) {
    if (usesScratch(step) && step.fields.directory !== "")
        yield { field: "directory", message: "A step with inputs or outputs runs in a scratch directory, so leave this empty." };
    for (const path of outputsOf(step)) {
        const writer = writers.get(normalPath(withIndex(path, indexOf(workflow, step))));
        if (!staysInside(path)) yield { field: "outputs", message: `'${path}' must be a relative path without '..'.` };
        if (writer && writer !== step) yield { field: "outputs", message: `'${path}' is also an output of ${labelOf(writer)}.` };
    }
    for (const path of neededInputsOf(workflow, step)) {
        const writer = writers.get(path);
        if (writer && writer !== step) {
            const message = `'${path}' is an output of ${labelOf(writer)}, but inputs are copied at submission. ` +
                "Pass the file through a directory that both steps can see, without inputs and outputs.";
            yield { field: "inputs", message };
        } else if (!uploadFor(workflow, path)) {
            const message = `Choose the file for '${path}', since the page cannot read it by its path. ` +
                "Only the command line can send a whole directory.";
            yield { field: "inputs", message, isUnfinished: true };
        }
    }
    const image = containerOf(step)?.image;
    if (isRelativeImage(image) && !isImageFile(image)) {
        const message = `The page cannot tell whether the container '${image}' is a file. ` +
            `In the saved file write ./${image} for a file, or ${image}:latest for an image in a registry.`;
        yield { field: "kept", message };
    }
}

/** Returns the first step that has each path among its outputs. */
function firstWritersOf(/** @type {Workflow} */ workflow) {
    /** @type {Map<string, Step>} */
    const writers = new Map();
    for (const step of workflow.steps) {
        const paths = outputsOf(step).map(path => normalPath(withIndex(path, indexOf(workflow, step))));
        for (const path of paths) writers.set(path, writers.get(path) ?? step);
    }
    return writers;
}

/** @returns {string | null} */
function directoryProblem(/** @type {Workflow} */ { directory, steps }) {
    if (directory !== "" && isRelative(directory)) return "Give the whole path, beginning with /.";
    if (withIndex(directory, 1) !== directory) return "Only a step's own directory can have {} in its name.";
    const needsPlace = steps.some(step => usesScratch(step) || step.kept.container);
    if (directory.startsWith("~/") && needsPlace) return "With inputs, outputs or a container, give the whole path, beginning with /.";
    return null;
}

/**
 * Other mistakes are left for the gateway to find.
 * @returns {WorkflowProblem[]}
 */
export function findProblems(/** @type {Workflow} */ workflow, /** @type {Site[] | null} */ sites) {
    const writers = firstWritersOf(workflow);
    /** @type {WorkflowProblem[]} */
    const problems = workflow.steps.flatMap(step => {
        const found = [...nameAndCommandProblems(workflow, step), ...needsProblems(step, sites), ...fileProblems(workflow, step, writers)];
        return found.map(problem => ({ ...problem, step: step.id }));
    });
    const message = directoryProblem(workflow);
    return message ? [{ step: null, field: "directory", message }, ...problems] : problems;
}

/**
 * Returns the gateway's refusal as a problem of the step that it names, or null if it names none.
 * @returns {WorkflowProblem | null}
 */
export function problemFromRefusal(/** @type {Workflow} */ workflow, /** @type {string} */ refusal) {
    const [, index, cause] = refusal.match(/^task (\d+)(?: \(.*?\))?: (.*)/s) ?? [];
    const step = workflow.steps[Number(index) - 1];
    if (!step) return null;
    const withoutNames = cause.replace(/'[^']*'/g, "");
    const field = FIELD_PATTERNS.find(([, pattern]) => pattern.test(withoutNames))?.[0] ?? null;
    return { step: step.id, field, message: format.sentence(cause) };
}

/** A relative image file or mount starts at the job's directory. */
function anchoredContainer(/** @type {TaskJson} */ container, /** @type {string} */ directory) {
    const anchor = (/** @type {string} */ path) => normalPath(`${directory}/${path}`);
    const anchorMount = (/** @type {unknown} */ mount) => (typeof mount === "string" ? mount.replace(/^[^/:][^:]*/, anchor) : mount);
    return {
        ...container,
        image: isRelativeImage(container.image) ? anchor(container.image) : container.image,
        mounts: Array.isArray(container.mounts) ? container.mounts.map(anchorMount) : container.mounts,
    };
}

/** Expands the short forms that a file may use and the API does not take. */
function taskSpecOf(/** @type {Workflow} */ workflow, /** @type {Step} */ step, /** @type {string} */ directory) {
    const task = structuredClone(writtenTaskOf(workflow, step));
    for (const field of /** @type {const} */ (["memory", "time"])) {
        if (!task.resources?.[field]) continue;
        const { least, most } = parseRange(field, task.resources[field]);
        task.resources[field] = least;
        if (most) task[`max_${field}`] = most;
    }
    if (task.directory && isRelative(task.directory)) task.directory = `${directory.replace(/\/$/, "")}/${task.directory}`;
    if (task.container) task.container = anchoredContainer(containerOf(step), directory);
    if (typeof task.source_paths === "string") task.source_paths = [task.source_paths];
    for (const [name, value] of Object.entries(task.environment ?? {})) {
        if (typeof value === "number") task.environment[name] = `${value}`;
    }
    const uploads = neededInputsOf(workflow, step).map(path => /** @type {Upload} */ (uploadFor(workflow, path)));
    const inputs = uploads.map(({ path, digest, executable }) => ({ name: nameInScratch(path), digest, executable }));
    return { ...task, inputs: [...inputs, ...(step.kept.inputs ?? [])] };
}

/** The workflow must have no problems. */
export function jobDescriptionOf(/** @type {Workflow} */ workflow, /** @type {string} */ home) {
    const directory = workflow.directory || home;
    return { name: jobNameOf(workflow), directory, tasks: workflow.steps.map(step => taskSpecOf(workflow, step, directory)) };
}

/** Returns the command that submits the same job from the saved file. The page's jobs inherit no variables. */
export function commandLineOf(/** @type {Workflow} */ workflow, /** @type {string | null} */ home) {
    const run = ["htcgrid", "run", "--tasks", fileNameOf(workflow), "--name", jobNameOf(workflow), "--clean-env"];
    const directory = workflow.directory || home;
    if (directory?.startsWith("~/")) return joinWords([...run, "--cwd", directory]);
    return `cd ${directory ? joinWords([directory]) : "~"}\n${joinWords(run)}`;
}
