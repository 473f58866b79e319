// Keyboard shortcuts.

import { showDialog } from "./dialog.js";
import { h } from "./dom.js";

/** @type {Record<string, [string, () => void]>} */
const SHORTCUTS = {
    "j": ["Next row", () => step(1)],
    "k": ["Previous row", () => step(-1)],
    "u": ["Up, to the job or to all jobs", () => follow(".trail a:last-of-type")],
    "o": ["Overview", () => follow('nav a[href="#/"]')],
    "p": ["Partitions", () => follow('nav a[href="#/partitions"]')],
    "n": ["New job", () => follow('nav a[href="#/submit"]')],
    "w": ["New workflow", () => follow('nav a[href="#/compose"]')],
    "/": ["Search", () => /** @type {HTMLElement | null} */ (document.querySelector("input[type=search]"))?.focus()],
    "?": ["This list", showKeys],
};

function follow(/** @type {string} */ selector) {
    /** @type {HTMLElement | null} */ (document.querySelector(selector))?.click();
}

function step(/** @type {number} */ direction) {
    const links = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("a.row"))];
    const current = links.findIndex(link => link.closest("tr, li")?.contains(document.activeElement));
    links[current < 0 ? 0 : current + direction]?.focus();
}

export function showKeys() {
    const entries = Object.entries(SHORTCUTS).map(([key, [meaning]]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, meaning)]);
    showDialog("Keyboard shortcuts", h("dl.keys", {}, entries), "Close");
}

export function onKey(/** @type {KeyboardEvent} */ event) {
    const isTaken = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    if (isTaken || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(SHORTCUTS, event.key)) return;
    event.preventDefault();
    SHORTCUTS[event.key][1]();
}
