// The steps and arrows of a workflow. No function changes its arguments, so an earlier workflow can be kept for undo.

/** A drawing of more steps than this is too slow to lay out, and too large to read. */
export const MAX_STEPS = 200;

/** @returns {Workflow} */
export function emptyWorkflow() {
    return { name: "", directory: "", steps: [], uploads: [], comments: [], positions: null };
}

/** @returns {Step} */
export function emptyStep(/** @type {number} */ id, /** @type {string} */ name) {
    const fields = {
        name, command: "", cpus: "", memory: "", time: "", gpus: "", retries: "", site: "",
        directory: "", stdin: "", stdout: "", stderr: "", outputs: "",
    };
    return { id, after: [], fields, usesShell: true, inputs: [], kept: {}, keptResources: {}, comments: [] };
}

export function stepById(/** @type {Workflow} */ workflow, /** @type {number} */ id) {
    return /** @type {Step} */ (workflow.steps.find(step => step.id === id));
}

/** Returns the index that the step's task has in a job. */
export function indexOf(/** @type {Workflow} */ workflow, /** @type {Step} */ step) {
    return workflow.steps.indexOf(step) + 1;
}

/** Returns what the page calls a step, even while its name is blank. */
export function labelOf(/** @type {Step} */ step) {
    return step.fields.name || "(no name)";
}

export function sitesOf(/** @type {Step} */ step) {
    return step.fields.site.split(",").map(name => name.trim()).filter(name => name !== "");
}

export function outputsOf(/** @type {Step} */ step) {
    return step.fields.outputs.split("\n").filter(path => path.trim() !== "");
}

/** Returns the prefix and the lowest number from `first` on with which it is not among the names. */
export function unusedName(/** @type {string[]} */ names, /** @type {string} */ prefix, /** @type {number} */ first) {
    let number = first;
    while (names.includes(`${prefix}${number}`)) number += 1;
    return `${prefix}${number}`;
}

/** @returns {Workflow} The new step is the last one. */
export function withNewStep(/** @type {Workflow} */ workflow) {
    const { steps } = workflow;
    const id = Math.max(0, ...steps.map(step => step.id)) + 1;
    const name = unusedName(steps.map(step => step.fields.name), "step", steps.length + 1);
    return { ...workflow, steps: [...steps, emptyStep(id, name)] };
}

/** @param {Workflow} workflow @param {number} id @param {Partial<Step>} changes @returns {Workflow} */
export function withStepChanged(workflow, id, changes) {
    return { ...workflow, steps: workflow.steps.map(step => (step.id === id ? { ...step, ...changes } : step)) };
}

/** @param {Workflow} workflow @param {number} id @param {StepField} field @param {string} text */
export function withField(workflow, id, field, text) {
    return withStepChanged(workflow, id, { fields: { ...stepById(workflow, id).fields, [field]: text } });
}

/** @returns {Workflow} */
export function withoutStep(/** @type {Workflow} */ workflow, /** @type {number} */ id) {
    const others = workflow.steps.filter(step => step.id !== id);
    const steps = others.map(step => ({ ...step, after: step.after.filter(parent => parent !== id) }));
    return { ...workflow, steps, positions: steps.length > 0 ? workflow.positions : null };
}

/** The caller has made sure with `cycleProblem` that the arrow closes no cycle. */
export function withArrow(/** @type {Workflow} */ workflow, /** @type {number} */ parent, /** @type {number} */ child) {
    return withStepChanged(workflow, child, { after: [...new Set([...stepById(workflow, child).after, parent])] });
}

export function withoutArrow(/** @type {Workflow} */ workflow, /** @type {number} */ parent, /** @type {number} */ child) {
    return withStepChanged(workflow, child, { after: stepById(workflow, child).after.filter(id => id !== parent) });
}

/**
 * Finds the step and all that must be done before it. An arrow from the step to any of them would close a cycle.
 * @returns {Map<number, number[]>} For each, the ids along the shortest way from it to the step.
 */
export function waysTo(/** @type {Workflow} */ workflow, /** @type {number} */ id) {
    const ways = new Map([[id, [id]]]);
    // The loop also visits the entries that it adds.
    for (const [reached, way] of ways) {
        for (const parent of stepById(workflow, reached).after) {
            if (!ways.has(parent)) ways.set(parent, [parent, ...way]);
        }
    }
    return ways;
}

/** Returns why there can be no arrow from `parent` to `child`, or null if there can. */
export function cycleProblem(/** @type {Workflow} */ workflow, /** @type {number} */ parent, /** @type {number} */ child) {
    if (parent === child) return "A step cannot start after itself.";
    const way = waysTo(workflow, parent).get(child);
    if (!way) return null;
    const names = [...way, child].map(id => labelOf(stepById(workflow, id)));
    return `That would make a cycle, in which no step could start: ${names.join(" → ")}.`;
}

/** Returns a text that changes with the work, but not with the places of the boxes. */
export function signatureOf(/** @type {Workflow} */ workflow) {
    return JSON.stringify({ ...workflow, positions: null });
}
