// The types of what the page reads from the JSON API (docs/reference/api.md), and of its two libraries. Only
// the type check uses this file.

/** Users' text, which need not be UTF-8. */
type Bytes = string | { base64: string };
type State = "held" | "waiting" | "ready" | "running" | "done" | "failed" | "cancelled";
type Counts = Record<State, number>;

interface Job {
    id: number;
    state: State;
    counts: Counts;
    name: Bytes;
    project: Bytes;
    resources: { cpus: number; memory: number; gpus: number; time: number; mode: string; nodes: number; ranks: number };
    submitted: number;
    started: number | null;
    ended: number | null;
    stopping: number;
    version: number;
    workflow: boolean;
    key: string;
    priority: number;
    mean_run_time: number | null;
    progress: { unit: string; done: number; total: number; failed: number; pace: number | null } | null;
    part_of: number | null;
    has_changed_tasks: boolean;
    submitted_by: { job: number } | null;
}

interface Ending {
    reason: string | null;
    exit_code: number | null;
    signal: number | null;
}

interface Attempt extends Ending {
    number: number;
    host: Bytes;
    started: number | null;
    ended: number | null;
    cpu_time: number | null;
    peak_memory: number | null;
    detail: Bytes;
}

interface Task extends Ending {
    index: number;
    state: State;
    attempts: number;
    line: Bytes | null;
    history: Attempt[];
    child_job: number | null;
    /** It is there only on request. */
    work: { command: Bytes[]; command_label: string; shell: Bytes; directory: Bytes; resources: Job["resources"] };
}

interface TaskOutput {
    index: number;
    attempt: number;
    stdout: Bytes;
    stderr: Bytes;
    overflow: { stream: "stdout" | "stderr"; host: Bytes; path: Bytes; size: number; dropped: number }[];
}

interface FailureGroup extends Ending {
    id: string;
    message: Bytes;
    tasks: number;
    examples: number[];
    lines: Bytes[];
}

interface Summary {
    command: Bytes[];
    command_label: string;
    directory: Bytes;
    site: string;
    failures: FailureGroup[];
    run_times: number[];
    peak_memory: number | null;
    longest: number | null;
    ungrouped: number;
}

interface StreamFile {
    stream: "stdout" | "stderr";
    path: Bytes;
    site: string;
    size: number | null;
    problem: string | null;
}

interface ResultPage {
    columns: string[];
    rows: string[][];
    csv_header: string;
    csv_rows: string;
    next: number | null;
}

interface GraphGroup {
    name: Bytes;
    counts: Counts;
    state: State;
    example: number;
}

interface GroupedGraph {
    groups: GraphGroup[];
    edges: { parent: number; child: number }[];
}

interface AdminStatus {
    closed: string | null;
    problem: string | null;
    services: { name: string; copies: number }[];
    drains: { scope: string; name: string; scheduler: string; reason: string; deadline: number | null; tasks: number }[];
    bans: { name: string; reason: string; admin: string; since: number }[];
}

interface Graph {
    nodes: { index: number; name: Bytes | null; state: State }[];
    edges: { parent: number; child: number }[];
    whole: boolean;
}

interface Capacity {
    cores: number;
    memory: number;
    gpus: number;
}

interface Site {
    name: string;
    scheduler: string;
    node: Capacity;
    time_limit: number | null;
    reserved: boolean;
    problem: Bytes | null;
    settings: { queue: Bytes; nodes: number; max_partitions: number } | null;
}

interface Partition {
    id: number;
    site: string;
    state: "submitting" | "queued" | "running" | "draining" | "ended";
    handle: Bytes;
    owner: Bytes | null;
    job: number | null;
    nodes: number;
    launchers: number;
    capacity: Capacity;
    busy_cores: number;
    finished_tasks: number;
    time_left: number | null;
    reason: Bytes;
    note: Bytes;
    failed: boolean;
    ordered: number;
    started: number | null;
    ended: number | null;
}

interface Leg {
    number: number;
    state: "starting" | "running" | "saved" | "failed";
    started: number;
    ended: number | null;
    from: number;
    reached: number | null;
    places: { component: string; site: string; processes: number; job: number }[];
    note: Bytes;
}

interface Campaign {
    unit: string;
    progress: number;
    goal: number;
    legs: Leg[];
}

interface Info {
    slots: { total: number; busy: number };
    queues: { owner: Bytes; jobs: number; counts: Counts }[];
    sites: Site[];
    partitions: Partition[];
    problem: Bytes | null;
    warnings: Bytes[];
}

interface LoadHistory {
    step: number;
    points: { at: number; slots: number; busy: number; throughput: number }[];
}

interface Login {
    token: string;
    user: string;
    expires: number;
    admin: boolean;
}

// Debian's builds of these come without types.
declare const Chart: any;
declare const dagre: any;
