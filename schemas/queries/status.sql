-- name: read_jobs
select job.id, held, waiting, ready, running, done, failed, cancelled, name, job.owner, project, priority,
       cpus, memory, gpus, time_limit_us, mode, submitted_at, started_at, ended_at, version,
       (select count(*) from claim
        where job_id = job.id and wish is not null and (wish <> 'hold' or claim.started_at is null))
from unnest($2::bigint[]) with ordinality as wanted (id, position)
join job on job.id = wanted.id
join queue on queue.id = job.queue_id
where job.owner = $1 order by position;

-- name: list_jobs
select id from job where owner = $1 and id < $2 order by id desc limit $3;

-- name: list_unfinished_jobs
select id from job where owner = $1 and id < $2 and ended_at is null order by id desc limit $3;

-- name: read_spans
-- The first $4 spans in any of the states $3 that reach index $2. A claim is a span of one.
select span.* from unnest($3::task_state[]) as wanted (state),
     lateral (select first_index, last_index, step, state, reason, attempts from task_span
              where job_id = $1 and state = wanted.state and last_index >= $2
              order by last_index limit $4) as span
union all
(select task_index, task_index, 1, state, null, attempt - (started_at is null)::integer
 from claim, lateral (values (case when started_at is null then 'ready' else 'running' end::task_state))
             as derived (state)
 where job_id = $1 and task_index >= $2 and state = any ($3::task_state[])
 order by task_index limit $4)
order by last_index limit $4;

-- name: read_attempts
select task_index, number, host, started_at, attempt.ended_at, reason, exit_code, signal, cpu_us, peak_memory,
       coalesce(detail, '')
from attempt join launcher on launcher.id = launcher_id
where job_id = $1 and task_index = any ($2::integer[])
union all
select task_index, attempt, host, started_at, null, null, null, null, null, null, ''
from claim join launcher on launcher.id = launcher_id
where job_id = $1 and task_index = any ($2::integer[]) and started_at is not null
order by task_index, number;

-- name: read_details
select task_index, detail from task_detail where job_id = $1 and task_index = any ($2::integer[]);

-- name: read_events
select seq, at, first_index, last_index, step, state, reason, attempt
from event where job_id = $1 and seq > $2 order by seq limit $3;

-- name: read_command
select command from job_command where job_id = $1;

-- name: read_job_terms
select site, max_running,
       (select count(*) from job as other
        where other.owner = job.owner and other.ended_at is null and other.runnable
          and other.priority > job.priority)
from job join queue on queue.id = queue_id where job.id = $1;

-- name: find_blocking_parent
select parent_job, nullif(parent_index, -1), not exists (select from job where id = parent_job)
from dependency
where child_job = $1 and child_index in (-1, $2) and gate <> 'open'
order by gate desc, parent_job, parent_index limit 1;

-- name: sum_queues
select job.owner, project, mode, count(*), sum(held), sum(waiting), sum(ready), sum(running), sum(done),
       sum(failed), sum(cancelled)
from job join queue on queue.id = queue_id
where ended_at is null group by job.owner, project, mode order by job.owner, project, mode;
