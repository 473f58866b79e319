// Submitting the workflow, and following the job that it has become.

import { ApiError, get, post } from "./api.js";
import { showDialog } from "./dialog.js";
import { h } from "./dom.js";
import { findLostUploads } from "./editor_inputs.js";
import { findProblems, jobDescriptionOf, problemFromRefusal } from "./editor_job.js";
import { MAX_STEPS, outputsOf, signatureOf } from "./editor_model.js";
import * as format from "./format.js";
import { gatewayMessage, jobBadge, linkTo, notice, progressBar, remark } from "./widgets.js";

/** @type {{ signature: string, key: string } | null} A submission that is repeated after a lost reply keeps its key, and so is one job. */
let unanswered = null;

/** Reads what the form and a submission need to know of the gateway. */
export async function readSitesAndHome(/** @type {Editor} */ editor) {
    editor.home ??= format.text((await get("/v1/account")).home);
    editor.sites = (await get("/v1/sites")).sites;
    editor.draw();
}

function confirmRepeat(/** @type {number} */ job) {
    return showDialog("Submit it again?", h("p", {}, `This workflow has been submitted as job ${job}, and has not changed since.`), "No", "Submit again");
}

/**
 * @param {Editor} editor
 * @param {number} [resume] A job whose results are taken over.
 * @returns {Promise<WorkflowProblem[]>} The problems that have prevented the submission.
 */
export async function submitWorkflow(editor, resume) {
    const { draft } = editor;
    if (draft.job !== null && resume === undefined && !(await confirmRepeat(draft.job))) return [];
    await readSitesAndHome(editor);
    const lost = (await findLostUploads(draft.workflow)).map(upload => upload.digest);
    if (lost.length > 0) editor.change({ ...draft.workflow, uploads: draft.workflow.uploads.filter(upload => !lost.includes(upload.digest)) });

    const { workflow } = draft;
    const problems = findProblems(workflow, editor.sites);
    if (problems.length > 0) return problems;
    const signature = `${resume} ${signatureOf(workflow)}`;
    if (unanswered?.signature !== signature) unanswered = { signature, key: crypto.randomUUID() };
    try {
        const { id } = await post("/v1/jobs", { ...jobDescriptionOf(workflow, editor.home ?? ""), resume, key: unanswered.key });
        unanswered = null;
        draft.noteSubmission(id, workflow);
        editor.say(`The workflow is submitted as job ${id}.`);
        return [];
    } catch (error) {
        const problem = error instanceof ApiError && problemFromRefusal(workflow, error.message);
        if (!problem) throw error;
        return [problem];
    }
}

/** Reads the state of each step of the job that was last made of this draft. */
export async function readProgress(/** @type {Editor} */ editor) {
    const id = editor.draft.submitted?.job;
    if (id === undefined) return;
    try {
        const job = /** @type {Job} */ (await get(`/v1/jobs/${id}`));
        const resumable = job.ended !== null && job.state !== "done" && job.counts.done > 0 ? id : null;
        if (resumable !== editor.resumable) {
            editor.resumable = resumable;
            editor.draw();
        }
        if (id !== editor.draft.job) return;
        const before = editor.progress?.job.id === id ? editor.progress : null;
        const isUnchanged = before?.job.version === job.version;
        if (isUnchanged && job.ended !== null) return;
        const states = isUnchanged ? before.states : await readStates(id);
        const why = job.state === "done" ? "" : (await get(`/v1/jobs/${id}/why`)).why;
        editor.progress = { job, states, why };
    } catch (error) {
        if (!(error instanceof ApiError && error.kind === "not_found")) throw error;
        editor.draft.forgetSubmission();
    }
    editor.draw();
}

async function readStates(/** @type {number} */ job) {
    const { tasks } = /** @type {{ tasks: Task[] }} */ (await get(`/v1/jobs/${job}/tasks`, { limit: MAX_STEPS }));
    return tasks.map(task => task.state);
}

export function progressCard(/** @type {Editor} */ editor) {
    const { submitted, workflow } = editor.draft;
    if (!submitted || workflow.steps.length === 0) return null;
    const link = h("a", { href: linkTo(submitted.job) }, `Job ${submitted.job}`);
    if (editor.draft.job === null) return h("p.remark", {}, link, " was submitted from an earlier version of this draft.");
    if (!editor.progress) return h("p", {}, link);
    const { job, why } = editor.progress;
    const hasOutputs = workflow.steps.some(step => outputsOf(step).length > 0 || step.kept.new_files_are_outputs);
    const hasFilesToFetch = hasOutputs || workflow.steps.some(({ inputs, fields }) => inputs.length > 0 && (fields.stdout || fields.stderr));
    return [
        h("p.editor-task", {}, link, jobBadge(job), remark(format.counts(job.counts))),
        progressBar(job),
        why && job.state !== "running" && notice(gatewayMessage(why), job.state),
        hasFilesToFetch && h("p", {},
            "The output files stay at the gateway until you run ", h("code", {}, `htcgrid fetch ${job.id}`), " or ",
            h("code", {}, `htcgrid wait ${job.id}`), ". They are then written to ", h("code", {}, format.line(workflow.directory || editor.home)), "."),
    ];
}

/** @param {Editor} editor @param {(job: number) => void} resume */
export function resumeOffer({ draft, resumable }, resume) {
    if (resumable === null || resumable !== draft.submitted?.job) return null;
    return h("p", {},
        h("button", { onclick: () => resume(resumable) }, "Run what is left"), " ",
        remark(`A step that has succeeded in job ${resumable} does not run again, unless its command, files or arrows have changed, or a step before it runs again.`));
}
