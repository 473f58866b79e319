// The types of the workflow editor. Only the type check uses this file.

/** A task as a --tasks file or the API has it. */
type TaskJson = Record<string, any>;

/** The fields of a step that the user types. */
type StepField =
    | "name" | "command" | "cpus" | "memory" | "time" | "gpus" | "retries" | "site"
    | "directory" | "stdin" | "stdout" | "stderr" | "outputs";

interface Step {
    /** The id stays the same when the step is renamed, or when an earlier step is deleted. */
    id: number;
    /** The ids of the steps that must be done first. */
    after: number[];
    /** Each field is stored as it was typed, so that a draft can hold a mistake. */
    fields: Record<StepField, string>;
    /** Whether bash runs the command. Otherwise the command is a program and its arguments. */
    usesShell: boolean;
    /** The paths of the input files, as the saved file has them. */
    inputs: string[];
    /** The task's fields that the form has no control for. They are saved and submitted unchanged. */
    kept: TaskJson;
    /** The same for the members of the task's `resources`. */
    keptResources: TaskJson;
    /** The comment lines that come before the task in its file. */
    comments: string[];
}

/** An input file that the gateway has stored. */
interface Upload {
    path: string;
    digest: string;
    executable: boolean;
}

interface Workflow {
    name: string;
    /** The job's directory. If it is empty, the user's home is meant. */
    directory: string;
    steps: Step[];
    /** As on the command line, steps that name the same path get the same file. */
    uploads: Upload[];
    /** The comment lines that come after the file's last task. */
    comments: string[];
    /** The centre of each step's box, by its id. It is null until the user has moved a box. */
    positions: Record<number, import("./graph_layout.js").Point> | null;
}

/** A reason why the workflow cannot be submitted. */
interface WorkflowProblem {
    /** The id of the step, or null if the problem is in the workflow's own fields. */
    step: number | null;
    field: StepField | "inputs" | "kept" | null;
    message: string;
    /** Whether the user has merely not filled the field in yet. That is not shown before a submission. */
    isUnfinished?: boolean;
}

/** A step, or with `parent` the arrow that leads from that parent to the step. */
interface EditorSelection {
    step: number;
    parent?: number;
}

/** What the parts of the editor share. After changing it they call `draw`. */
interface Editor {
    draft: import("./editor_draft.js").Draft;
    selection: EditorSelection | null;
    /** The step at which the arrow begins that the user is drawing. */
    connectingFrom: number | null;
    /** It is null until the gateway has answered, and so is `home`. */
    sites: Site[] | null;
    home: string | null;
    /** The problems that are on show. */
    problems: WorkflowProblem[];
    /** The submitted job, if it has ended with only some steps done. */
    resumable: number | null;
    /** The submitted job, as the gateway has last described it. */
    progress: { job: Job; states: State[]; why: Bytes } | null;
    draw(): void;
    /** Stores an edit. Edits that follow each other with the same `group` are undone together. */
    change(workflow: Workflow, group?: string): void;
    /** Shows a message beside the picture, until the next edit. */
    say(words: string, isProblem?: boolean): void;
    /** Does work that needs the gateway, and shows the reason if it fails. */
    attempt(work: () => Promise<void>): Promise<void>;
}

// Debian's builds of d3-drag and d3-selection come without types.
declare const d3: any;
