// The view in which a workflow is composed. It holds the state that the picture and the forms share.

import { setParameters } from "./address.js";
import { ApiError, currentLogin, get } from "./api.js";
import { byId, create, h } from "./dom.js";
import { saveFile } from "./download.js";
import { addStep, deleteSelected, focusOn, goToProblem, select, startConnecting, stopConnecting } from "./editor_actions.js";
import { Draft } from "./editor_draft.js";
import { fileChooser, renderControls, textField } from "./editor_fields.js";
import { fileNameOf, fileTextOf, workflowFromFile, workflowFromJob } from "./editor_file.js";
import { selectionForm } from "./editor_form.js";
import { commandLineOf, findProblems } from "./editor_job.js";
import { FileError } from "./editor_json.js";
import { emptyWorkflow, labelOf, signatureOf, stepById } from "./editor_model.js";
import { workflowPicture } from "./editor_picture.js";
import { progressCard, readProgress, readSitesAndHome, resumeOffer, submitWorkflow } from "./editor_run.js";
import * as format from "./format.js";
import { poll } from "./refresh.js";
import { cardHeading, gatewayMessage, notice, pageButton } from "./widgets.js";

/** A file of 200 tasks is far smaller, and a large file that is chosen by mistake would make the tab hang. */
const MAX_FILE_BYTES = 4 * 1024 ** 2;

/** @implements {Editor} */
class WorkflowEditor {
    constructor(/** @type {string} */ user) {
        this.draft = new Draft(user);
        /** @type {Editor["selection"]} */
        this.selection = null;
        /** @type {Editor["connectingFrom"]} */
        this.connectingFrom = null;
        /** @type {Editor["resumable"]} */
        this.resumable = null;
        /** @type {Editor["sites"]} */
        this.sites = null;
        /** @type {Editor["home"]} */
        this.home = null;
        /** @type {Editor["problems"]} */
        this.problems = [];
        /** @type {Editor["progress"]} */
        this.progress = null;
        this.message = { words: "", isProblem: false };
        /** @type {{ signature: string, problems: WorkflowProblem[] } | null} What has prevented the last submission. */
        this.refusal = null;
        /** While this is true, only the user's own actions make requests. */
        this.hasLoginEnded = false;
        /** How many submissions and uploads are in progress. */
        this.pending = 0;

        this.picture = workflowPicture(this);
        this.element = create(h("div.editor.stack"));
    }

    change(/** @type {Workflow} */ workflow, /** @type {string | undefined} */ group = undefined) {
        this.draft.change(workflow, group);
        this.connectingFrom = null;
        this.say("");
    }

    say(/** @type {string} */ words, isProblem = false) {
        this.message = { words, isProblem };
        this.draw();
    }

    /** An ended login is not reported to the frame, which would close the editor before the user could save the draft. */
    async noticeEndedLogin(/** @type {() => Promise<void>} */ work) {
        try {
            await work();
            this.hasLoginEnded = false;
        } catch (error) {
            if (!(error instanceof ApiError && error.kind === "forbidden")) throw error;
            // A refusal for another reason can be "forbidden" too, so a request that any login may make tells them apart.
            if (await get("/v1/account").then(() => true, () => false)) throw error;
            this.hasLoginEnded = true;
            this.draw();
        }
    }

    async attempt(/** @type {() => Promise<void>} */ work) {
        this.pending += 1;
        try {
            await this.noticeEndedLogin(work);
            if (this.hasLoginEnded) this.say("That needs a new login.", true);
        } catch (error) {
            if (!(error instanceof ApiError)) throw error;
            this.say(format.sentence(error.message), true);
        } finally {
            this.pending -= 1;
            this.draw();
        }
    }

    /** @param {number} [resumed] A job whose results are taken over. */
    submit(resumed) {
        if (this.pending > 0) return;
        if (this.draft.workflow.steps.length === 0) return this.say("Add a step first.", true);
        this.attempt(async () => {
            const problems = await submitWorkflow(this, resumed);
            this.refusal = problems.length > 0 ? { signature: signatureOf(this.draft.workflow), problems } : null;
            if (problems.length === 0) return readProgress(this);
            this.say("The workflow is not submitted.", true);
            goToProblem(this, problems[0]);
        });
    }

    replaceDraft(/** @type {Workflow} */ workflow, /** @type {string} */ words) {
        const hadSteps = this.draft.workflow.steps.length > 0;
        this.selection = this.refusal = null;
        this.draft.forgetSubmission();
        this.change(workflow);
        this.say(hadSteps ? `${words} Undo brings back your earlier draft.` : words);
    }

    /**
     * @param {string} source
     * @param {string} unit What the source's tasks are counted by.
     * @param {() => Workflow} read
     * @param {string[]} leftOut What the source has, and the workflow lacks.
     */
    open(source, unit, read, leftOut = []) {
        try {
            const workflow = read();
            const lacks = leftOut.length > 0 ? ` The copy does not have: ${leftOut.join("; ")}.` : "";
            this.replaceDraft(workflow, `Opened ${source}, with ${format.countOf(workflow.steps.length, "step")}.${lacks}`);
        } catch (error) {
            if (!(error instanceof FileError)) throw error;
            this.say(`Cannot open ${source}${error.line === null ? "" : `, ${unit} ${error.line}`}: ${error.message}`, true);
        }
    }

    async openFile(/** @type {File} */ file) {
        if (file.size > MAX_FILE_BYTES) return this.say(`Cannot open ${file.name}: It is larger than ${format.size(MAX_FILE_BYTES)}.`, true);
        const content = await file.arrayBuffer().catch(() => null);
        if (!content) return this.say(`Cannot open ${file.name}: The browser cannot read it.`, true);
        // A file names no directory, so the one that the user has given stays.
        const { directory } = this.draft.workflow;
        this.open(file.name, "line", () => ({ ...workflowFromFile(file.name, new Uint8Array(content)), directory }));
    }

    openJob(/** @type {string} */ id) {
        if (!/^\d+$/.test(id)) return this.say(`There is no job ${id}.`, true);
        this.attempt(async () => {
            const job = await get(`/v1/jobs/${id}/description`);
            await this.draft.loadFromGateway(); // Undo is to bring it back.
            this.open(`a copy of job ${id}`, "task", () => workflowFromJob(job), job.left_out);
        });
    }

    save() {
        const { workflow } = this.draft;
        // The file's arrows go by name, so with a wrong name it would lose them, or could not be opened again.
        const problem = this.problems.find(({ field }) => field === "name");
        if (problem) {
            this.say("The file is not saved, because each step needs a name of its own.", true);
            return goToProblem(this, problem);
        }
        saveFile(fileNameOf(workflow), [fileTextOf(workflow)]);
        this.say(`Saved as ${fileNameOf(workflow)}.`);
    }

    undoOrRedo(/** @type {boolean} */ isRedo) {
        if (isRedo) this.draft.redo();
        else this.draft.undo();
        this.connectingFrom = null;
        this.say("");
    }

    /** Returns what a key does, or nothing if it is not one of the editor's. */
    actionFor(/** @type {KeyboardEvent} */ { key, ctrlKey, metaKey, shiftKey, altKey }, /** @type {Element} */ target) {
        const { selection } = this;
        if (altKey || target.closest("dialog")) return null;
        if (ctrlKey || metaKey) {
            if (key === "Enter") return () => this.submit();
            return key.toLowerCase() === "z" && (() => this.undoOrRedo(shiftKey));
        }
        if (key === "Escape") {
            if (this.connectingFrom !== null) return () => stopConnecting(this);
            return selection && target.closest("#selection") ? () => focusOn(`box-${selection.step}`) : () => select(this, null);
        }
        if (target.matches("input, textarea")) return null;
        if (key === "a") return () => addStep(this);
        if (!selection || !target.closest(".editor-picture")) return null;
        if (key === "c") return () => startConnecting(this, selection.step);
        return (key === "Delete" || key === "Backspace") && (() => deleteSelected(this));
    }

    onKey(/** @type {KeyboardEvent} */ event) {
        const action = event.target instanceof Element && this.actionFor(event, event.target);
        if (!action) return;
        event.preventDefault();
        event.stopPropagation();
        action();
    }

    /** Drops whatever refers to a step, an arrow or a job that the draft no longer has, and finds its problems again. */
    followDraft() {
        const { workflow, job } = this.draft;
        const step = this.selection && stepById(workflow, this.selection.step);
        const parent = this.selection?.parent;
        if (!step || (parent !== undefined && !step.after.includes(parent))) this.selection = null;
        if (this.progress?.job.id !== job) this.progress = null;
        const found = findProblems(workflow, this.sites).filter(problem => this.refusal || !problem.isUnfinished);
        // Only the gateway finds some problems, and they may be gone after any edit.
        this.problems = found.length === 0 && this.refusal?.signature === signatureOf(workflow) ? this.refusal.problems : found;
    }

    header() {
        const hasSteps = this.draft.workflow.steps.length > 0;
        return h("header.title", {},
            h("h1", {}, "New workflow"),
            h("div.editor-buttons", {},
                pageButton("Start afresh", hasSteps && (() => this.replaceDraft(emptyWorkflow(), "The draft is empty."))),
                h("button", { onclick: () => byId("workflow-file").click() }, "Open file…"),
                fileChooser("workflow-file", false, ([file]) => this.openFile(file)),
                pageButton("Save file", hasSteps && (() => this.save())),
                h("button.primary", { "aria-disabled": `${this.pending > 0}`, "onclick": () => this.submit() }, "Submit")));
    }

    warnings() {
        const ended = "Your login has ended, but you can still edit and save. To log in, run 'htcgrid web' and open its link. " +
            "If that link has another address than this page, it will not have the changes that you make from now on.";
        return h("div.stack", { id: "editor-warnings", role: "alert" },
            this.hasLoginEnded && notice(gatewayMessage(ended), "held"),
            !this.draft.isStored && notice("The browser has no room for this draft, so a reload would lose it. Save the file.", "held"));
    }

    toolbar() {
        const { workflow, past, future } = this.draft;
        return h("div.editor-buttons", {},
            h("button", { id: "add-step", onclick: () => addStep(this) }, "Add step"),
            pageButton("Undo", past.length > 0 && (() => this.undoOrRedo(false))),
            pageButton("Redo", future.length > 0 && (() => this.undoOrRedo(true))),
            pageButton("Arrange", workflow.positions !== null && (() => this.change({ ...workflow, positions: null }))));
    }

    problemList() {
        const item = (/** @type {WorkflowProblem} */ problem) => {
            const place = problem.step === null ? "Directory" : format.line(labelOf(stepById(this.draft.workflow, problem.step)));
            return h("li", {}, h("button", { onclick: () => goToProblem(this, problem) }, place), h("span", {}, gatewayMessage(problem.message)));
        };
        return h("ul.editor-problems", { "id": "problems", "aria-label": "Problems" }, this.problems.map(item));
    }

    jobCard() {
        const { workflow } = this.draft;
        /** @param {"name" | "directory"} field @param {string} label @param {string} placeholder @param {string} [hint] */
        const text = (field, label, placeholder, hint) => {
            const onInput = (/** @type {string} */ typed) => this.change({ ...this.draft.workflow, [field]: typed }, field);
            return textField(this, { step: null, field, label, placeholder, hint, value: workflow[field], onInput });
        };
        return h("section.card.editor-job", { key: "job" },
            cardHeading("The whole workflow"),
            h("div.editor-fields", {},
                text("name", "Name", "workflow"),
                text("directory", "Directory", this.home ?? "your home", "Steps run here, and relative paths start here."),
                workflow.comments.length > 0 && h("div.editor-wide", { key: "comments", id: "last-comments" },
                    h("p.remark", {}, "These comments are kept at the end of the file."), h("pre", {}, workflow.comments.join("\n"))),
                h("div.editor-wide", { key: "command" },
                    h("p.remark", {}, "To run the same from the command line, put the saved file and any inputs in that directory."),
                    h("pre", { id: "command-line" }, commandLineOf(workflow, this.home)))));
    }

    draw() {
        this.followDraft();
        this.picture.draw();
        const { words, isProblem } = this.message;
        renderControls(this.element,
            this.header(),
            this.warnings(),
            h("div.editor-columns", {},
                h("section.card.editor-drawing", { key: "drawing" },
                    this.toolbar(),
                    h("p", { id: "editor-message", role: "status", class: isProblem ? "problem" : "" }, gatewayMessage(words)),
                    this.picture.element,
                    this.problemList(),
                    h("div.stack", { id: "run" }, progressCard(this), resumeOffer(this, job => this.submit(job)))),
                // With a key for each step, the form is scrolled to its top when another step is chosen.
                h("section.card", { key: `selection ${this.selection?.step}`, id: "selection" }, selectionForm(this)),
                this.jobCard()));
    }
}

/** @param {import("./refresh.js").View} view @param {URLSearchParams} query `from` is a job to copy. */
export function editorView(view, query) {
    view.setTitle("New workflow");
    const editor = new WorkflowEditor(currentLogin()?.user ?? "");
    const { signal } = view;
    document.addEventListener("keydown", event => editor.onKey(event), { signal });
    // Another tab has edited the same draft, or may have logged in.
    addEventListener("storage", event => {
        if (event.key === editor.draft.storageKey) editor.draft.load();
        else if (event.newValue !== null) editor.hasLoginEnded = false;
        editor.connectingFrom = null;
        editor.draw();
    }, { signal });
    poll(view, 1000, async () => {
        if (editor.hasLoginEnded) return;
        if (!editor.sites) await editor.noticeEndedLogin(() => editor.draft.loadFromGateway().then(() => readSitesAndHome(editor)));
        if (editor.draft.submitted !== null) await editor.noticeEndedLogin(() => readProgress(editor));
    });

    const job = query.get("from");
    if (job !== null) {
        // Otherwise a reload would replace the edited copy with a new one.
        setParameters({ from: "" }, true);
        editor.openJob(job);
    }
    editor.draw();
    return editor.element;
}
