// The view in which a workflow is composed.

import { h } from "./dom.js";

/** @param {import("./refresh.js").View} view @param {URLSearchParams} _query */
export function editorView(view, _query) {
    view.setTitle("New workflow");
    return h("h1", {}, "New workflow");
}
