// Small components that several views use.

import { h } from "./dom.js";
import * as format from "./format.js";
import { describeShare, isFarm, lacksResults, totalOf, workOf } from "./progress.js";

/** @typedef {import("./dom.js").Content} Content */

/** @param {number} job @param {number} [index] */
export function linkTo(job, index) {
    return index === undefined ? `#/jobs/${job}` : `#/jobs/${job}.${index}`;
}

/** @param {State} state The state that gives the colour. @param {string} word */
export function badge(state, word = state) {
    return h("span.badge", { class: state }, format.capital(word));
}

export function jobBadge(/** @type {Job} */ job) {
    if (lacksResults(job)) return badge("held", "incomplete");
    return job.stopping > 0 && job.state === "running" ? badge("running", "stopping") : badge(job.state);
}

export function progressBar(/** @type {Job} */ job) {
    const { done, total } = workOf(job);
    // A campaign's failures are legs that have run again, and so are no share of its work.
    const failed = isFarm(job) ? workOf(job).failed : 0;
    const counts = job.progress ? { ...format.NO_COUNTS, done, failed, waiting: total - done - failed } : job.counts;
    const words = job.progress ? describeShare(job) : format.counts(counts);
    const attributes = {
        "role": "progressbar",
        "aria-label": "Work that is done",
        "aria-valuemax": total,
        "aria-valuenow": done,
        "aria-valuetext": words,
        "title": words,
    };
    const segmentStyle = (/** @type {State} */ state) => ({ flexGrow: (1000 * counts[state]) / totalOf(counts) });
    const states = format.STATES.filter(state => counts[state] > 0);
    return h("div.bar", attributes, states.map(state => h("i", { key: state, class: state, style: segmentStyle(state) })));
}

/**
 * The heading of a view of a job or of something in it, below the links that lead there.
 * @param {Job} job
 * @param {string | null} part What of the job the view shows, or null for the job itself.
 * @param {Content} heading
 * @param {Content} [actions]
 */
export function jobViewHeading(job, part, heading, actions) {
    const submitter = job.submitted_by;
    const mainJob = job.part_of !== null && h("a", { href: linkTo(job.part_of) }, `${job.part_of}`);
    const above = mainJob || (submitter && h("a", { href: linkTo(submitter.job) }, `${submitter.job}`));
    const own = part ? [h("a", { href: linkTo(job.id) }, `${job.id} `, h("bdi", {}, format.line(job.name))), ` / ${part}`] : `${job.id}`;
    return h("header.title", {},
        h("div", {}, h("p.trail", {}, h("a", { href: "#/" }, "Jobs"), " / ", above && [above, " / "], own), h("h1", {}, heading)),
        h("div.actions", {}, actions));
}

/**
 * A field whose text is searched for when Enter is pressed.
 * @param {string} label
 * @param {string} initial
 * @param {(text: string) => void} search
 */
export function searchField(label, initial, search) {
    function onsubmit(/** @type {Event} */ event) {
        event.preventDefault();
        search(`${new FormData(/** @type {HTMLFormElement} */ (event.target)).get("text")}`);
    }
    return h("form", { role: "search", onsubmit }, h("input", { "type": "search", "name": "text", "value": initial, "placeholder": "Search", "aria-label": label }));
}

/**
 * @param {string} title
 * @param {Content} aside Controls or a remark, opposite the title.
 */
export function cardHeading(title, aside = null) {
    return h("header", {}, h("h2", {}, title), aside);
}

export function remark(/** @type {Content[]} */ ...words) {
    return h("span.remark", {}, words);
}

/**
 * Buttons of which one is pressed.
 * @template T
 * @param {string} label
 * @param {[T, string][]} choices
 * @param {T} chosen
 * @param {(choice: T) => void} choose
 */
export function chooser(label, choices, chosen, choose) {
    const button = (/** @type {[T, string]} */ [value, words]) =>
        h("button", { "key": `${value}`, "type": "button", "aria-pressed": `${value === chosen}`, "onclick": () => choose(value) }, words);
    return h("div.chooser", { "role": "group", "aria-label": label }, choices.map(button));
}

/**
 * A disabled button stays in the tab order, so that focus is not lost on the last page.
 * @param {string} words
 * @param {(() => void) | false} onClick
 */
export function pageButton(words, onClick) {
    return h("button", { "type": "button", "aria-disabled": `${!onClick}`, "onclick": onClick }, words);
}

/**
 * @param {string} name The table's CSS class.
 * @param {string[]} columns Each as "CLASS:Heading".
 * @param {{ key: number | string, cells: Content[] }[]} rows
 */
export function table(name, columns, rows) {
    const parts = columns.map(column => column.split(":"));
    const headings = parts.map(([kind, heading]) => h("th", { class: kind, scope: "col" }, heading));
    const cell = (/** @type {Content} */ content, /** @type {number} */ at) => h("td", { class: parts[at][0] }, content);
    return h("table", { class: name },
        h("thead", {}, h("tr", {}, headings)),
        h("tbody", {}, rows.map(({ key, cells }) => h("tr", { key }, cells.map(cell)))));
}

/** @param {[string, Content][]} facts Those without a value are left out. */
export function factList(facts) {
    return h("dl.facts", {}, facts.map(([name, value]) =>
        value && h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))));
}

/**
 * Shows a gateway message. A command in it is set as code, and `why` or `cat` links to its job or task.
 * @param {Bytes} words
 */
export function gatewayMessage(words) {
    return format.line(words).split(/'(htcgrid [^']+)'/).map((part, position) => {
        if (position % 2 === 0) return part;
        const [, target] = part.match(/^htcgrid (?:why|cat) (\d+(?:\.\d+)?)\b/) ?? [];
        const code = h("code", {}, part);
        return target ? h("a", { href: `#/jobs/${target}` }, code) : code;
    });
}

/** @param {Content} words @param {string} state The state that gives the colour. */
export function notice(words, state) {
    return h("p.notice", { class: state }, words);
}
