// The workflow that is being edited, with its history. It is kept in local storage, separately for each user, so
// that it can be edited without a login. The gateway has a copy, for a login at another address.

import { loadDraft, saveDraft } from "./drafts.js";
import { emptyWorkflow, signatureOf } from "./editor_model.js";

const MAX_UNDO = 200;
/** Only the latest versions outlast a reload, because the storage is small and is written at each key. */
const MAX_STORED_UNDO = 10;

export class Draft {
    constructor(/** @type {string} */ user) {
        this.storageKey = `htcgrid.workflow.${user}`;
        this.workflow = emptyWorkflow();
        /** @type {Workflow[]} */
        this.past = [];
        /** @type {Workflow[]} */
        this.future = [];
        /** @type {{ job: number, signature: string } | null} The latest job that was made of this draft. */
        this.submitted = null;
        /** @type {string | undefined} */
        this.lastGroup = undefined;
        /** Whether the browser has accepted the latest version into its storage. */
        this.isStored = true;
        this.load();
    }

    /** Takes the stored draft, which another tab may have written. */
    load() {
        try {
            const { workflow, past, submitted } = JSON.parse(localStorage.getItem(this.storageKey) ?? "");
            if (!Array.isArray(workflow.steps)) return;
            Object.assign(this, { workflow, past, submitted, future: [], lastGroup: undefined });
        } catch {
            // There is no draft, or it is damaged, and so the one in memory stays.
        }
    }

    /** Takes the gateway's copy, unless this browser has a draft of its own. */
    async loadFromGateway() {
        const copy = await loadDraft("workflow");
        if (!copy || localStorage.getItem(this.storageKey) !== null) return;
        Object.assign(this, { workflow: copy.workflow, submitted: copy.submitted });
    }

    store() {
        const { workflow, submitted } = this;
        const write = (/** @type {Workflow[]} */ past) => {
            try {
                localStorage.setItem(this.storageKey, JSON.stringify({ workflow, past, submitted }));
                saveDraft("workflow", { workflow, submitted });
                return true;
            } catch {
                return false;
            }
        };
        this.isStored = write(this.past.slice(-MAX_STORED_UNDO)) || write([]);
    }

    /** @param {Workflow} workflow @param {string} [group] Edits in a row with the same group are undone together. */
    change(workflow, group) {
        if (group === undefined || group !== this.lastGroup) this.past = [...this.past, this.workflow].slice(-MAX_UNDO);
        this.workflow = workflow;
        this.future = [];
        this.lastGroup = group;
        this.store();
    }

    undo() {
        this.restore(this.past, this.future);
    }

    redo() {
        this.restore(this.future, this.past);
    }

    restore(/** @type {Workflow[]} */ source, /** @type {Workflow[]} */ opposite) {
        const workflow = source.pop();
        if (!workflow) return;
        opposite.push(this.workflow);
        this.workflow = workflow;
        this.lastGroup = undefined;
        this.store();
    }

    noteSubmission(/** @type {number} */ job, /** @type {Workflow} */ workflow) {
        this.submitted = { job, signature: signatureOf(workflow) };
        this.lastGroup = undefined;
        this.store();
    }

    forgetSubmission() {
        this.submitted = null;
        this.store();
    }

    /** The job that runs the workflow as it is now, or null if there is none. */
    get job() {
        return this.submitted?.signature === signatureOf(this.workflow) ? this.submitted.job : null;
    }
}
