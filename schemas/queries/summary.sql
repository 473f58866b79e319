-- Summaries of a job, whose cost does not depend on its size (server/store/summary.hpp).

-- name: read_job_outline
select has_edges, runs, (select site from queue where id = queue_id),
       (select task_index from attempt where job_id = $1 order by task_index limit 1),
       (select task_index from attempt where job_id = $1 order by task_index desc limit 1),
       greatest((select last_index from task_span where job_id = $1 order by last_index desc limit 1),
                (select task_index from claim where job_id = $1 order by task_index desc limit 1)),
       (select max(longest_us) from job_record where job_id = $1 and not has_child_jobs),
       (select nullif(max(peak_memory), 0) from job_record where job_id = $1)
from job where id = $1;

-- name: sample_successes
-- Returns the successes among the first $4 attempts of each range of indices. The attempts of a task with a child
-- job say nothing of how long its work took.
select (1000000 * extract(epoch from ended_at - started_at))::bigint as run_us
from (select unnest($2::integer[]) as first, unnest($3::integer[]) as last) as wanted,
     lateral (select task_index, started_at, ended_at, reason from attempt
              where job_id = $1 and task_index between first and last order by task_index limit $4) as found
where reason is null and started_at is not null
  and not exists (select from child_job where job_id = $1 and task_index = found.task_index offset 0)
order by run_us;

-- name: read_edges_between
-- Returns the edges from the tasks $2 into the ranges $3 to $4.
select index, child_index
from unnest($2::integer[]) as parents (index), (select unnest($3::integer[]) as first,
                                                       unnest($4::integer[]) as last) as children,
     lateral (select child_index from dependency
              where parent_job = $1 and parent_index = index and child_job = $1 and child_index between first and last
              offset 0) as found
limit $5;

-- name: read_final_task
select has_edges, final_index from job where id = $1;

-- name: read_last_event
select coalesce((select seq from event where job_id = $1 order by seq desc limit 1), 0);

-- name: read_task_scheduling
select coalesce(own.priority, job.priority), retries,
       (select site from queue where id = coalesce(own.queue_id, job.queue_id))
from ((select group_number, retries from claim where job_id = $1 and task_index = $2)
      union all
      (select group_number, retries from task_span where job_id = $1 and last_index >= $2
       order by last_index limit 1)
      limit 1) as task
cross join (select priority, queue_id from job where id = $1 offset 0) as job
left join lateral (select priority, queue_id from task_group
                   where job_id = $1 and number = task.group_number offset 0) as own on true;

-- name: read_whole_job_settings
select max_running, max_failures, exists (select from throttle where job_id = $1), has_mail,
       exists (select from (select parent_job from dependency_by_child where child_job = $1 offset 0) as edge
               where parent_job <> $1),
       runs_once
from job where id = $1;
