// The form for a new job.

import { ApiError, get, post } from "./api.js";
import { FieldError, describeJob } from "./description.js";
import { create, h, render } from "./dom.js";
import { loadDraft, saveDraft } from "./drafts.js";
import * as format from "./format.js";
import { describeNode } from "./partitions.js";
import { poll } from "./refresh.js";
import { gatewayMessage, linkTo, notice, remark } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */

/** @type {Record<string, string>} */
const EMPTY_DRAFT = { tasks: "one", array: "1-10" };

/** @type {Record<string, [string, string]>} The name of each choice, and what it means for the command. */
const TASKS = {
    one: ["One", "It is run by bash."],
    array: ["One for each index", "It is run by bash, with the index in place of {}."],
    lines: ["One for each line", "It is run by bash, with the line in place of {}. The line stays text, inside or outside any quotes."],
};

/** @param {import("./refresh.js").View} view */
export function submitView(view) {
    view.setTitle("New job");
    // The draft stays after a submission, since the next job is often like the last.
    let [initial, draft] = [EMPTY_DRAFT, EMPTY_DRAFT];
    /** @type {Site[]} */
    let sites = [];
    /** @type {FieldError | ApiError | null} */
    let failure = null;
    /** The key makes a form that is sent twice, after a lost reply or by a double click, only one job. */
    let key = crypto.randomUUID();
    const form = /** @type {HTMLFormElement} */ (create(h("form.card.submit", { onsubmit: submit, oninput: change, onkeydown })));

    function change() {
        draft = { ...draft, ...(/** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)))) };
        saveDraft("job", draft);
        key = crypto.randomUUID();
        failure = null;
        draw();
    }

    function onkeydown(/** @type {KeyboardEvent} */ event) {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    }

    async function submit(/** @type {Event} */ event) {
        event.preventDefault();
        const typed = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));
        try {
            location.hash = linkTo((await post("/v1/jobs", { ...describeJob(typed), key })).id);
        } catch (error) {
            if (!(error instanceof FieldError || error instanceof ApiError)) throw error;
            failure = error;
            draw();
            refresh.now(); // If the login has ended, this finds it out.
            if (error instanceof FieldError) document.getElementById(error.field)?.focus();
        }
    }

    /**
     * @param {string} name
     * @param {string} label
     * @param {Record<string, any>} attributes Also `tag` and `hint`, and `span` out of six columns.
     * @param {Content} [options]
     */
    function field(name, label, { tag = "input", hint, span = 2, ...attributes }, options) {
        const fieldError = failure instanceof FieldError && failure.field === name && failure.message;
        const common = {
            name, "id": name, "spellcheck": "false", "autocapitalize": "off", "autocomplete": "off",
            "aria-invalid": fieldError && "true", "aria-describedby": `${name}-hint`,
        };
        return h("div.field", { key: name, class: `span-${span}`, hidden: name in TASKS && draft.tasks !== name },
            h("label", { for: name }, label),
            h(tag, { ...common, ...attributes, value: tag === "input" && initial[name] }, tag === "textarea" ? initial[name] : options),
            h("span.remark", { id: `${name}-hint`, class: fieldError && "problem" }, fieldError || hint));
    }

    function draw() {
        const choice = (/** @type {string} */ value) =>
            h("label", {}, h("input", { type: "radio", name: "tasks", value, checked: initial.tasks === value }), TASKS[value][0]);
        const option = (/** @type {Site} */ { name, node }) =>
            h("option", { value: name, selected: initial.site === name }, node.cores > 0 ? `${name} (${describeNode(node)})` : name);
        render(form,
            field("command", "Command", { tag: "textarea", span: 6, rows: 3, hint: TASKS[draft.tasks][1] }),
            h("fieldset.span-6", {}, h("legend", {}, "Tasks"), Object.keys(TASKS).map(choice)),
            field("array", "Indices", { span: 6, hint: "Such as 1-100, or 0-90:10 for every tenth. Add %8 to run only 8 at a time." }),
            field("lines", "Lines", { tag: "textarea", span: 6, rows: 5 }),
            field("name", "Name", { placeholder: "the program's" }),
            field("site", "Site", { tag: "select" }, [h("option", { value: "" }, "Any"), sites.map(option)]),
            field("project", "Project", { placeholder: "none" }),
            h("h2.span-6", {}, "For each task"),
            field("cpus", "Cores", { type: "number", min: 1, placeholder: "1" }),
            field("memory", "Memory", { placeholder: "no limit, or 4G" }),
            field("time", "Time", { placeholder: "no limit, or 2h" }),
            field("gpus", "GPUs", { type: "number", min: 0, step: "any", placeholder: "0" }),
            field("retries", "Retries", { type: "number", min: 0, placeholder: "0" }),
            field("directory", "Directory", { placeholder: "your home" }),
            h("div.span-6", { role: "alert" }, failure instanceof ApiError && notice(gatewayMessage(format.sentence(failure.message)), "failed")),
            h("footer.span-6", {}, remark("Tasks get a plain environment, and not that of your shell."), h("button.primary", {}, "Submit")));
    }

    // Asking again and again also shows at once when the login ends, before more is typed that cannot be saved.
    const refresh = poll(view, 2000, async () => {
        const isFirst = !form.hasChildNodes();
        if (isFirst) initial = draft = { ...EMPTY_DRAFT, ...(await loadDraft("job")) };
        ({ sites } = await get("/v1/sites"));
        draw();
        if (isFirst) form.querySelector("textarea")?.focus();
    });
    return h("div.narrow.stack", {}, h("header.title", {}, h("h1", {}, "New job")), form);
}
