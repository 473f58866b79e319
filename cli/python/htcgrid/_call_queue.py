"""Keeps track of which task has which call. One thread sends the calls, and one follows each job."""

from __future__ import annotations

import functools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ._batches import split_into_batches
from ._calls import Call, Function, TaskId, read_outcomes
from ._errors import Error, Failed
from ._job import LONGEST_WAIT, Job
from ._output import read_outputs, stderr_tail
from ._records import Task, has_ended
from ._task_feed import BatchTask, TaskFeed, runs_of
from ._transport import Transport

if TYPE_CHECKING:
    from ._worker import Outcome

QUIET_TIME = 0.01  # Calls are sent once no other has come for this many seconds.
LONGEST_DELAY = 0.25
LIVE_INTERVAL = 1  # These are the seconds between looks at the output of batches that still run.
TASKS_PER_REQUEST = 200

Settlement = Callable[[], None]  # It settles a future. That runs callbacks, so it is done without the lock.


class CallQueue:
    def __init__(
        self,
        transport: Transport,
        open_job: Callable[[], Job],
        describe: Callable[[list[Call]], dict[str, Any]],
    ) -> None:
        self._transport = transport
        self._open_job = open_job
        self._describe = describe
        self.job: Job | None = None

        # A request that changes tasks is made under this lock, so that no thread sees half of its effect.
        self._lock = threading.Condition()
        self._unsettled: dict[str, Call] = {}
        self._unsent: dict[Call, None] = {}  # This is an ordered set.
        self._totals: Counter[int] = Counter()  # The keys are the hashes of functions, which may be large.
        self._expected: Counter[int] = Counter()
        self._tasks: dict[TaskId, BatchTask] = {}  # These have not ended.
        self._last_activity = 0.0
        self._sender: threading.Thread | None = None
        self._is_stopped = False

        # These two are what earlier runs with the same key have left, by the ids of calls not yet submitted.
        self._stored: dict[str, Outcome] = {}
        self._started: dict[str, TaskId] = {}

    def adopt(self, job: Job) -> None:
        """Takes the results of an earlier job, and follows it if it still runs."""
        feed = TaskFeed(job)
        feed.await_change(0)
        self._apply(job, feed.read_changes())
        if not feed.has_ended:
            job.close()
            threading.Thread(target=self._follow, args=(feed,), daemon=True).start()

    def expect(self, function: Function, count: int) -> None:
        """Announces calls, so that the first of them go in batches as large as the last."""
        with self._lock:
            self._expected[hash(function)] += count

    def put(self, call: Call) -> None:
        with self._lock:
            outcome = self._stored.pop(call.id, None)
            if outcome is None and not call.future.done():
                self._unsettled[call.id] = call
                self._totals[hash(call.function)] += 1
                task = self._started.pop(call.id, None)
                call.task = task if task in self._tasks else None
                if call.task is None:
                    self._queue(call)
                self._lock.notify_all()
        if outcome is not None:
            call.future.set_outcome(outcome)

    def is_running(self, call: Call) -> bool:
        batch = self._tasks.get(call.task) if call.task else None
        return batch is not None and batch.task.state == "running"

    def withdraw(self, call: Call) -> bool:
        """Stops a call, unless it has ended or shares a running task. Its task's other calls go again."""
        with self._lock:
            self._last_activity = time.monotonic()
            if call.task is not None:
                if call.id not in self._unsettled or call.task not in self._tasks:
                    return False
                job, index = Job(self._transport, call.task[0]), call.task[1]
                others = [other for other in self._calls_of(self._tasks[call.task]) if other is not call]
                # Unlike a cancellation, a hold reaches only a task that has not started.
                if others and not self._transport.post(job._path(index) + "/hold")["tasks"]:
                    return False
                if not job.cancel(index):
                    return False
                for other in others:
                    self._queue(other)
            self._unsent.pop(call, None)
            self._unsettled.pop(call.id, None)
            return True

    def stop(self) -> None:
        """Ends the threads, once the calls that are still here have been sent."""
        with self._lock:
            self._is_stopped = True
            self._lock.notify_all()
            self._lock.wait_for(lambda: self._sender in (None, threading.current_thread()))

    def _queue(self, call: Call) -> None:
        call.task = None
        self._unsent[call] = None
        self._last_activity = time.monotonic()
        if self._sender is None:
            self._sender = threading.Thread(target=self._send_all, daemon=True)
            self._sender.start()

    def _calls_of(self, batch: BatchTask) -> list[Call]:
        calls = filter(None, map(self._unsettled.get, batch.call_ids))
        return [call for call in calls if call.task == id_of(batch.task)]

    def _fail(self, calls: Iterable[Call], error: BaseException) -> list[Settlement]:
        taken = [call for call in calls if self._unsettled.pop(call.id, None)]
        return [functools.partial(call.future.set_error, error) for call in taken]

    def _send_all(self) -> None:
        while True:
            latest = time.monotonic() + LONGEST_DELAY
            while (pause := min(self._last_activity + QUIET_TIME, latest) - time.monotonic()) > 0:
                time.sleep(pause)
            settlements: list[Settlement] = []
            with self._lock:
                calls, self._unsent = list(self._unsent), {}
                if not calls:
                    self._sender = None
                    self._lock.notify_all()
                    return
                for batches in requests_of(split_into_batches(calls, self._totals | self._expected)):
                    try:
                        self._send(batches)
                    except Exception as error:
                        settlements += self._fail((call for batch in batches for call in batch), error)
                # A thread that submits has been waiting for the lock, so its silence means nothing.
                self._last_activity = time.monotonic()
                self._lock.notify_all()
            for settle in settlements:
                settle()

    def _send(self, batches: list[list[Call]]) -> None:
        job, indices = self._add([self._describe(calls) for calls in batches])
        for index, calls in zip(indices, batches):
            task = Task(job.id, index, "", "ready", exit_code=None, signal=None, reason=None, attempts=0)
            self._tasks[id_of(task)] = BatchTask(task, [call.id for call in calls])
            for call in calls:
                call.task = id_of(task)

    def _add(self, tasks: list[dict[str, Any]]) -> tuple[Job, range]:
        """Another executor with the same key may have closed the job, and the calls then go to a new one."""
        if self.job is not None:
            try:
                return self.job, self.job._add(tasks)
            except Error as error:
                if error.kind != "conflict":
                    raise
            status = self.job.status()
            if status.state == "cancelled" or status.counts["cancelled"]:
                raise Failed("cancelled", f"the executor's job {self.job.id} has been cancelled")
        self.job = self._open_job()
        threading.Thread(target=self._follow, args=(TaskFeed(self.job),), daemon=True).start()
        return self.job, self.job._add(tasks)

    def _follow(self, feed: TaskFeed) -> None:
        next_look = time.monotonic() + LIVE_INTERVAL
        while not (feed.has_ended and feed.job is not self.job):
            with self._lock:
                self._lock.wait_for(lambda: self._unsettled or self._is_stopped)
                if self._is_stopped:
                    return
            try:
                feed.await_change(LIVE_INTERVAL if self._shared_batches(feed.job) else LONGEST_WAIT)
                changes = feed.read_changes()
                self._apply(feed.job, changes)
                if time.monotonic() > next_look:
                    self._apply(feed.job, self._shared_batches(feed.job), reads_running=True)
                    next_look = time.monotonic() + LIVE_INTERVAL
            except Exception as error:
                self._give_up(feed.job, error)
                feed = TaskFeed(feed.job) if feed.job is self.job else feed
                feed.has_ended = True

    def _give_up(self, job: Job, error: Exception) -> None:
        with self._lock:
            lost = [call for call in self._unsettled.values() if call.task and call.task[0] == job.id]
            self._tasks = {task: batch for task, batch in self._tasks.items() if task[0] != job.id}
            settlements = self._fail(lost, error)
        for settle in settlements:
            settle()

    def _shared_batches(self, job: Job) -> list[BatchTask]:
        """Returns the running tasks in which a call may have ended, and be hidden behind a slow one."""
        with self._lock:
            running = [batch for batch in self._tasks.values() if batch.task.state == "running"]
            shared = [batch for batch in running if batch.task.job_id == job.id and len(batch.call_ids) > 1]
            return [batch for batch in shared if len(self._calls_of(batch)) > 1]

    def _apply(self, job: Job, changes: list[BatchTask], reads_running: bool = False) -> None:
        to_read = [batch.task for batch in changes if reads_running or has_ended(batch.task.state)]
        outcomes = list(outcomes_of(job, to_read))
        settlements: list[Settlement] = []
        with self._lock:
            for batch in changes:
                self._assign(batch)
            for outcome in outcomes:
                if call := self._unsettled.get(outcome[0]):
                    # An exception of an earlier run counts only for a call that has been waiting for it.
                    if not outcome[2] or (call.task and call.task[0] == job.id):
                        del self._unsettled[call.id]
                        self._unsent.pop(call, None)
                        settlements.append(functools.partial(call.future.set_outcome, outcome))
                elif job is not self.job:
                    self._started.pop(outcome[0], None)
                    if not outcome[2]:
                        self._stored[outcome[0]] = outcome
            for batch in changes:
                if has_ended(batch.task.state):
                    del self._tasks[id_of(batch.task)]
                    settlements += self._handle_calls_without_outcome(job, batch)
        for settle in settlements:
            settle()

    def _assign(self, batch: BatchTask) -> None:
        """A call belongs to the newest task that names it, since a batch gives its calls to newer tasks."""
        task = id_of(batch.task)
        is_new = task not in self._tasks
        self._tasks[task] = batch
        for call_id in batch.call_ids if is_new else ():
            call = self._unsettled.get(call_id)
            if call is not None and call.task is not None and call.task[0] == task[0]:
                call.task = max(call.task, task)
            elif call is None and (self.job is None or task[0] != self.job.id):
                self._started[call_id] = max(self._started.get(call_id, task), task)

    def _handle_calls_without_outcome(self, job: Job, batch: BatchTask) -> list[Settlement]:
        calls, task = self._calls_of(batch), batch.task
        if calls and job is self.job and task.state == "cancelled":
            for call in calls:
                del self._unsettled[call.id]
            return [call.future.set_cancelled for call in calls]
        # A later call may have passed a limit only because of those before it, so it runs again alone.
        is_first_alone = [call.id for call in calls] == batch.call_ids[:1] and task.state == "failed"
        if calls and job is self.job and (len(batch.call_ids) == 1 or is_first_alone):
            return self._fail(calls, explain_failure(job, task))
        for call in calls:
            # The first call without an outcome is the one that was running, and the likely cause.
            call.runs_alone = call is calls[0]
            self._queue(call)
        return []


def id_of(task: Task) -> TaskId:
    return task.job_id, task.index


def requests_of(batches: Iterable[list[Call]]) -> Iterator[list[list[Call]]]:
    """Calls with other options go in another request, so that a refusal fails only those that it is about."""
    by_options: dict[bytes, list[list[Call]]] = {}
    for batch in batches:
        request = by_options.setdefault(batch[0].function.task, [])
        request.append(batch)
        if len(request) == TASKS_PER_REQUEST:
            yield by_options.pop(batch[0].function.task)
    yield from by_options.values()


def outcomes_of(job: Job, tasks: list[Task]) -> Iterator[Outcome]:
    by_index = {task.index: task for task in tasks if task.attempts > 0}
    for run in runs_of(sorted(by_index), largest_gap=0):
        for output, _ in read_outputs(job._transport, [by_index[index] for index in run]):
            yield from read_outcomes(output.stdout)


def explain_failure(job: Job, task: Task) -> Error:
    # What follows the first sentence is advice for the command line, which would not reach the future.
    cause = job.why(task.index).partition(". ")[0]
    text = cause if task.state == "failed" else f"task {job.id}.{task.index} has given no result"
    return Failed("failed", text + stderr_tail(job._transport, task))
