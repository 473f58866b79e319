// The small parts that several views have.

import { h } from "./dom.js";
import * as format from "./format.js";
import { endedIn, totalOf } from "./pace.js";

/** @typedef {import("./dom.js").Content} Content */

/** @param {number} job @param {number} [index] */
export function linkTo(job, index) {
    return index === undefined ? `#/jobs/${job}` : `#/jobs/${job}.${index}`;
}

/** @param {State} state Its colour. @param {string} word */
export function badge(state, word = state) {
    return h("span.badge", { class: state }, format.capital(word));
}

export function jobBadge(/** @type {Job} */ job) {
    return job.stopping > 0 && job.state === "running" ? badge("running", "stopping") : badge(job.state);
}

export function progressBar(/** @type {Counts} */ counts) {
    const attributes = {
        "role": "progressbar",
        "aria-label": "Tasks that have ended",
        "aria-valuemax": totalOf(counts),
        "aria-valuenow": endedIn(counts),
        "aria-valuetext": format.counts(counts),
        "title": format.counts(counts),
    };
    const share = (/** @type {State} */ state) => ({ flexGrow: (1000 * counts[state]) / totalOf(counts) });
    const states = format.STATES.filter(state => counts[state] > 0);
    return h("div.bar", attributes, states.map(state => h("i", { key: state, class: state, style: share(state) })));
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
 * One that cannot be used stays in the order of tabbing, so that focus is not lost on the last page.
 * @param {string} words
 * @param {(() => void) | false} turn
 */
export function pageButton(words, turn) {
    return h("button", { "type": "button", "aria-disabled": `${!turn}`, "onclick": turn }, words);
}

/**
 * @param {string} name Its class.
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
 * The gateway's words. A command in them is set off, and one that only looks leads to what it would show.
 * @param {Bytes} words
 */
export function prose(words) {
    return format.line(words).split(/'(htcgrid [^']+)'/).map((part, position) => {
        if (position % 2 === 0) return part;
        const [, target] = part.match(/^htcgrid (?:why|cat) (\d+(?:\.\d+)?)\b/) ?? [];
        const code = h("code", {}, part);
        return target ? h("a", { href: `#/jobs/${target}` }, code) : code;
    });
}

/** @param {Content} words @param {string} state Its colour. */
export function notice(words, state) {
    return h("p.notice", { class: state }, words);
}
