// Lists that are shown a page at a time. The address has the start of each page so far, so that Previous works.

import { parameter, setParameters } from "./address.js";
import * as format from "./format.js";
import { pageButton } from "./widgets.js";

function pageStarts() {
    return parameter("pages").split(",").filter(start => /^\d{1,10}$/.test(start));
}

/** Returns where the page on show starts, or null for the first page. */
export function pageStart() {
    const start = pageStarts().at(-1);
    return start === undefined ? null : Number(start);
}

export function goToPage(/** @type {number} */ start) {
    setParameters({ pages: [...pageStarts(), start].join(",") });
}

/** Returns the state that the list is limited to, if there is one. */
export function chosenState() {
    return format.STATES.find(state => state === parameter("state")) ?? null;
}

/**
 * Returns nothing if there is only one page.
 * @param {number | null} next Where the next page starts.
 * @param {() => void} refresh
 */
export function pageButtons(next, refresh, [back, on] = ["Previous", "Next"]) {
    const starts = pageStarts();
    function goBack() {
        setParameters({ pages: starts.slice(0, -1).join(",") });
        refresh();
    }
    function goOn() {
        goToPage(next ?? 0);
        refresh();
    }
    return (starts.length > 0 || next !== null) && [pageButton(back, starts.length > 0 && goBack), pageButton(on, next !== null && goOn)];
}
