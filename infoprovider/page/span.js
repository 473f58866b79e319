// How far back the charts and the timeline look.

import { create, h, render } from "./dom.js";
import { chooser } from "./widgets.js";

const SPAN = "htcgrid.span";

/** @type {[number, string][]} */
const SPANS = [[600, "10 min"], [3600, "1 h"], [21_600, "6 h"], [86_400, "24 h"]];

/** In seconds. */
export function chosenSpan() {
    return (SPANS.find(([seconds]) => `${seconds}` === localStorage.getItem(SPAN)) ?? SPANS[0])[0];
}

export function spanChooser(/** @type {() => void} */ refresh) {
    const element = create(h("div"));
    const draw = () => render(element, chooser("Time shown", SPANS, chosenSpan(), choose));
    function choose(/** @type {number} */ seconds) {
        localStorage.setItem(SPAN, `${seconds}`);
        draw();
        refresh();
    }
    draw();
    return element;
}
