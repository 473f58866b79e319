-- Many jobs with their tasks, in one reply (libhtcgrid/store/listing.hpp).

-- name: find_listed_jobs
select id from job
where owner = $1 and id >= $2 and parent_job is null and (cardinality($3::text[]) = 0 or name = any ($3::text[]))
  and coalesce(-microseconds_until(ended_at) <= $4, true)
order by id limit $5;

-- name: find_unfinished_listed_jobs
select id from job
where owner = $1 and id >= $2 and ended_at is null and parent_job is null
  and (cardinality($3::text[]) = 0 or name = any ($3::text[]))
order by id limit $4;

-- name: find_named_listed_jobs
select job.id
from unnest($6::bigint[]) as wanted (id), lateral (select * from job where id = wanted.id offset 0) as job
where owner = $1 and job.id >= $2 and (cardinality($3::text[]) = 0 or name = any ($3::text[]))
  and coalesce(-microseconds_until(ended_at) <= $4, true)
order by job.id limit $5;

-- name: read_listed_spans
-- The first $4 spans of the jobs $1 in the states $2, from the index $3 of the first job. A claim is a span of one,
-- and so is a task whose child job is running.
select wanted.job, span.*
from unnest($1::bigint[]) with ordinality as wanted (job, position),
     lateral (values (case when position = 1 then $3::integer else 0 end)) as start (index),
     lateral (select array(select index from tasks_in_child_jobs(wanted.job)) offset 0) as in_child_jobs (indices),
     lateral (select found.* from unnest($2::task_state[]) as listed (state),
                   lateral (select first_index, last_index, step, state, reason, attempts from span_by_state
                            where job_id = wanted.job and state = listed.state and last_index >= start.index
                            order by last_index limit $4 + cardinality(in_child_jobs.indices)) as found
              where array_position(in_child_jobs.indices, found.first_index) is null
              union all
              select task.index, task.index, 1, 'running', null, 1 from unnest(in_child_jobs.indices) as task (index)
              where task.index >= start.index and 'running' = any ($2::task_state[])
              union all
              select task_index, task_index, 1, state, null, attempt - (started_at is null)::integer
              from (select * from claim where job_id = wanted.job and task_index >= start.index offset 0) as claim,
                   lateral (values (case when started_at is null then 'ready' else 'running' end::task_state))
                       as derived (state)
              where state = any ($2::task_state[])) as span
order by position, last_index limit $4;

-- name: read_listed_attempts
select position, number, (select host from launcher where id = launcher_id), started_at, ended_at, reason,
       exit_code, signal, cpu_us, peak_memory, '',
       (select site from partition where id = (select partition_id from launcher where id = launcher_id))
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as index,
             generate_subscripts($1, 1) as position) as wanted,
     lateral (select number, launcher_id, started_at, ended_at, reason, exit_code, signal, cpu_us, peak_memory
              from attempt where job_id = job and task_index = index
              union all
              select attempt, launcher_id, started_at, null, null, null, null, null, null
              from claim where job_id = job and task_index = index and started_at is not null
              order by number desc limit 1) as found;

-- name: read_listed_specs
select options, max_running
from unnest($1::bigint[]) with ordinality as wanted (id, position),
     lateral (select options from job_spec where job_id = wanted.id offset 0) as spec,
     lateral (select max_running from job where id = wanted.id offset 0) as job
order by position;
