// How much of a job is done, and how long it has left.

import { now } from "./api.js";
import * as format from "./format.js";

/** The rate is that of the last minute, or of as far back as it takes to see a few dozen tasks end. */
const WINDOW_SECONDS = 60;
const MIN_SAMPLES = 30;
/** After a longer gap between two looks, the job may have been held meanwhile. */
const MAX_GAP_SECONDS = 20;
/** If no task ends for this much longer than twice the mean run time, the mean does not hold for those that run. */
const OVERDUE_SECONDS = 5;

/** @type {Map<number, { seenAt: number, samples: { at: number, ended: number }[] }>} When each job's count has changed. */
const watched = new Map();

export function endedIn(/** @type {Counts} */ counts) {
    return counts.done + counts.failed + counts.cancelled;
}

export function totalOf(/** @type {Counts} */ counts) {
    return endedIn(counts) + counts.running + counts.ready + counts.waiting + counts.held;
}

/** A farm or a campaign reports its own figures, since its job's tasks are not all of its work. */
export function workOf(/** @type {Job} */ { progress, counts, workflow }) {
    if (progress) return { ...progress, unit: format.line(progress.unit) };
    return { unit: workflow ? "step" : "task", done: counts.done, total: totalOf(counts), failed: counts.failed };
}

export function isFarm(/** @type {Job} */ job) {
    return job.progress?.unit === "shard";
}

/** Whether shards have succeeded on a retry after their farm had ended, so that its output lacks their results. */
export function lacksResults(/** @type {Job} */ job) {
    return isFarm(job) && job.state === "done" && workOf(job).failed > 0;
}

/** A farm's shards end in any order, and so are counted. A campaign has reached a certain day or step. */
export function describeShare(/** @type {Job} */ job) {
    const { unit, done, total } = workOf(job);
    const share = `${format.number(done)} of ${format.number(total)}`;
    if (!job.progress) return share;
    return isFarm(job) ? `${share} shards` : `${unit} ${share}`;
}

/** Records the job's count, and returns the tasks a second, or 0 if that is not known. Time on hold does not count. */
function measureRate(/** @type {Job} */ { id, counts, workflow, progress, mean_run_time: meanRunTime }) {
    const [time, ended] = [now(), endedIn(counts)];
    const before = watched.get(id);
    watched.delete(id);
    if (counts.running + counts.ready === 0) return 0;
    const goesOn = before && time - before.seenAt < MAX_GAP_SECONDS && ended >= before.samples[before.samples.length - 1].ended;
    const samples = goesOn ? before.samples : [{ at: time, ended }];
    if (ended > samples[samples.length - 1].ended) samples.push({ at: time, ended });
    while (samples.length > MIN_SAMPLES && time - samples[0].at > WINDOW_SECONDS) samples.shift();
    watched.set(id, { seenAt: time, samples });
    const seen = ended - samples[0].ended;
    // The steps of a workflow differ, so neither their mean nor a few of them say how long the others take.
    const areAlike = !workflow || progress !== null;
    // Until as many tasks have ended as are running, their mean run time says more than their ends do.
    const isTelling = seen >= Math.max(counts.running, areAlike ? 1 : MIN_SAMPLES) || samples.length >= MIN_SAMPLES;
    if (isTelling && time > samples[0].at) return seen / (time - samples[0].at);
    if (!areAlike || !meanRunTime) return 0;
    const isOverdue = time - samples[samples.length - 1].at > 2 * meanRunTime + OVERDUE_SECONDS;
    return isOverdue ? 0 : counts.running / meanRunTime;
}

/** Says how long the job has left, or has taken. */
export function timing(/** @type {Job} */ job) {
    const rate = measureRate(job);
    if (job.started === null) return { words: "" };
    if (job.ended !== null) return { words: `took ${format.duration(job.ended - job.started)}` };
    const { counts, progress } = job;
    if (progress?.pace && job.state === "running")
        return { words: `${format.coarseDuration((progress.total - progress.done) * progress.pace)} of running left` };
    if (rate === 0) return { words: job.state === "held" ? "" : `${format.coarseDuration(now() - job.started)} so far` };
    const unfinished = progress ? progress.total - progress.done - progress.failed : totalOf(counts) - endedIn(counts);
    const left = format.coarseDuration((unfinished - counts.held) / rate);
    return { words: counts.held > 0 ? `${left} left, without the held` : `${left} left`, rate: format.rate(rate) };
}
