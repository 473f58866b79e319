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
}

interface TaskOutput {
    index: number;
    attempt: number;
    stdout: Bytes;
    stderr: Bytes;
    overflow: { stream: "stdout" | "stderr"; host: Bytes; path: Bytes; size: number; dropped: number }[];
}

interface FailureGroup extends Ending {
    tasks: number;
    examples: number[];
}

interface Summary {
    command: Bytes[];
    directory: Bytes;
    site: string;
    failures: FailureGroup[];
    run_times: number[];
    peak_memory: number | null;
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
    queues: { jobs: number; counts: Counts }[];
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
}

// Debian's builds of these come without types.
declare const Chart: any;
declare const dagre: any;
