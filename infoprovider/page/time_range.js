// How far back the charts and the timeline look.

import { create, h, render } from "./dom.js";
import { chooser } from "./widgets.js";

const RANGE_KEY = "htcgrid.span";

/** @type {[number, string][]} */
const RANGES = [[600, "10 min"], [3600, "1 h"], [21_600, "6 h"], [86_400, "24 h"]];

/** The range that the user has chosen, in seconds. */
export function chosenTimeRange() {
    return (RANGES.find(([seconds]) => `${seconds}` === localStorage.getItem(RANGE_KEY)) ?? RANGES[0])[0];
}

export function timeRangeChooser(/** @type {() => void} */ refresh) {
    const element = create(h("div"));
    const draw = () => render(element, chooser("Time shown", RANGES, chosenTimeRange(), choose));
    function choose(/** @type {number} */ seconds) {
        localStorage.setItem(RANGE_KEY, `${seconds}`);
        draw();
        refresh();
    }
    draw();
    return element;
}
