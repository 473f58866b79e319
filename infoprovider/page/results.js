// A job's results as a table, with a row for each task.

import { ApiError, get } from "./api.js";
import { withFailureToast } from "./dialog.js";
import { create, h, render } from "./dom.js";
import { saveFile } from "./download.js";
import * as format from "./format.js";
import { chosenState, pageButtons, pageStart } from "./paging.js";
import { poll } from "./refresh.js";
import { stateChooser } from "./task_list.js";
import { badge, jobViewHeading, linkTo } from "./widgets.js";

const PAGE_SIZE = 50;
/** The download has these columns too. */
const LEFT_OUT = ["signal", "started", "ended", "cpu_time"];
const LONGEST_CELL = 300;

/** @param {number} job @param {string} column @param {string} text */
function cell(job, column, text) {
    if (text === "") return null;
    if (column === "index") return h("a.row.id", { href: linkTo(job, Number(text)) }, text);
    if (column === "state") return badge(/** @type {State} */ (text));
    if (column === "run_time") return format.duration(Number(text));
    if (column === "peak_memory") return format.size(Number(text));
    const shown = format.printed(text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text);
    return column === "output" ? h("pre", {}, shown) : format.line(shown);
}

/** @param {number} job @param {ResultPage} page */
function resultTable(job, { columns, rows }) {
    // The output is what people look for, so it comes straight after the parameters.
    const order = columns.filter(column => column !== "output");
    order.splice(order.indexOf("state"), 0, "output");
    const shown = order.filter(column => !LEFT_OUT.includes(column) && rows.some(row => row[columns.indexOf(column)] !== ""));
    return h("div.results", { "tabindex": 0, "role": "region", "aria-label": "Results" },
        h("table", {},
            h("thead", {}, h("tr", {}, shown.map(column => h("th", { scope: "col" }, column)))),
            h("tbody", {}, rows.map(row => h("tr", { key: row[0] }, shown.map(column => h("td", {}, cell(job, column, row[columns.indexOf(column)]))))))));
}

async function download(/** @type {number} */ job) {
    const state = chosenState();
    /** @type {string[]} */
    const parts = [];
    for (let from = /** @type {number | null} */ (0); from !== null; ) {
        /** @type {ResultPage} */
        const page = await get(`/v1/jobs/${job}/results`, { from, state, limit: 4000, whole: 1 });
        if (parts.length === 0) parts.push(page.csv_header);
        if (page.rows.length > 0 && page.csv_header !== parts[0])
            throw new ApiError("conflict", `the tasks have different parameters: use 'htcgrid results ${job} --format jsonl'`);
        parts.push(page.csv_rows);
        from = page.next;
    }
    saveFile(`${job}.results.csv`, parts);
}

/** @param {import("./refresh.js").View} view @param {number} id */
export function resultsView(view, id) {
    view.setTitle(`Results of job ${id}`);
    const element = create(h("div.stack"));
    let shown = "";
    const refresh = poll(view, 2000, async () => {
        /** @type {Job} */
        const job = await get(`/v1/jobs/${id}`);
        const snapshot = `${job.version} ${location.hash}`;
        if (snapshot === shown) return;
        /** @type {ResultPage} */
        const page = await get(`/v1/jobs/${id}/results`, { from: pageStart(), state: chosenState(), limit: PAGE_SIZE });
        shown = snapshot;
        const buttons = pageButtons(page.next, refresh.now);
        render(element,
            jobViewHeading(job, "results", "Results", h("button", { onclick: () => withFailureToast(() => download(id)) }, "Download CSV")),
            h("section.card", { id: "results" },
                h("header", {}, stateChooser(job.counts, refresh.now)),
                page.rows.length > 0 ? resultTable(id, page) : h("p.empty", {}, "No such tasks."),
                buttons && h("footer", {}, buttons)));
    });
    return element;
}
