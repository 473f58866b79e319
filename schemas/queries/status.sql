-- name: find_own_job
select id from job where id = $1 and owner = $2;

-- name: read_jobs
-- The attempts of a task with a child job say nothing of how long its work takes.
select job.id, held, waiting, ready, running, done, failed, cancelled, name, job.owner, project, priority,
       cpus, coalesce(asked_memory, memory), amounts, coalesce(asked_time_us, time_limit_us), mode, nodes, ranks, pools,
       submitted_at, started_at, ended_at, version,
       (select count(*) from claim_with_pending_action where job_id = job.id), coalesce(key, ''), is_workflow,
       coalesce(notice, case when ended_at is null and started_at is null then 'held until ' || awaited end),
       case when not has_child_jobs then run_us / nullif(runs, 0) end, main_job,
       has_revisions and exists (select from task_group where job_id = job.id and revision is not null
                                                           and number <> coalesce(shown_group, 0) offset 0),
       case when ended_at is not null
            then exists (select from output_file where job_id = job.id offset 0) end,
       case when active_children > 0 then (select count(*) from tasks_in_child_jobs(job.id)) else 0 end,
       openness, result, submitter_job, submitter_index,
       progress_unit, progress_done, progress_total, progress_failed, progress_pace_us
from unnest($2::bigint[]) with ordinality as wanted (id, position),
     lateral (select *, case when part_of is not null then main_job_of(job) end as main_job
              from job where id = wanted.id offset 0) as job,
     lateral (select * from queue where id = job.queue_id offset 0) as queue
where $1::text is null or job.owner = $1 order by position;

-- name: list_jobs
select id from job where owner = $1 and id < $2 and parent_job is null order by id desc limit $3;

-- name: list_unfinished_jobs
select id from job where owner = $1 and id < $2 and ended_at is null and parent_job is null
order by id desc limit $3;

-- name: search_jobs
-- A null stands for any time, or in $7 for jobs that have ended and those that have not.
select id from job
where owner = $1 and id < $2 and parent_job is null and strpos(lower(name), lower($4)) > 0
  and submitted_at >= coalesce(from_microseconds($5), '-infinity')
  and submitted_at < coalesce(from_microseconds($6), 'infinity')
  and (ended_at is not null) = coalesce($7, ended_at is not null)
  and (part_of is null or main_job_of(job) is null)
order by id desc limit $3;

-- name: list_jobs_of_all_users
select id from job where id < $1 and parent_job is null order by id desc limit $2;

-- name: list_unfinished_jobs_of_all_users
select id from (select id from job where ended_at is null and id < $1 and parent_job is null offset 0) as unfinished
order by id desc limit $2;

-- name: read_node_versions
select index, version
from unnest($2::integer[]) as wanted (index),
     lateral (select version from task_detail where job_id = $1 and task_index = index offset 0) as found
where version is not null;

-- name: read_spans
-- The first $4 spans in any of the states $3 that reach index $2. A claim is a span of one.
select span.* from unnest($3::task_state[]) as wanted (state),
     lateral (select first_index, last_index, step, state, reason, attempts from span_by_state
              where job_id = $1 and state = wanted.state and last_index >= $2
              order by last_index limit $4) as span
union all
(select task_index, task_index, 1, state, null, attempt - (started_at is null)::integer
 from claim, lateral (values (case when started_at is null then 'ready' else 'running' end::task_state))
             as derived (state)
 where job_id = $1 and task_index >= $2 and state = any ($3::task_state[])
 order by task_index limit $4)
order by last_index limit $4;

-- name: list_tasks_in_child_jobs
select index, attempts from tasks_in_child_jobs($1) where index >= $2 order by index;

-- name: read_child_jobs_of_tasks
select index, submitted_job
from unnest($2::integer[]) as wanted (index),
     lateral (select submitted_job from child_job where job_id = $1 and task_index = index offset 0) as found;

-- name: read_attempts
select index, number, (select host from launcher where id = launcher_id), started_at, ended_at, reason,
       exit_code, signal, cpu_us, peak_memory, coalesce(detail, ''),
       (select site from partition where id = (select partition_id from launcher where id = launcher_id)),
       submits_child_job, coalesce(version, ''), coalesce(stderr_path, ''), detail_code, coalesce(detail_path, '')
from unnest($2::integer[]) as wanted (index),
     lateral (select number, launcher_id, started_at, ended_at, reason, exit_code, signal, cpu_us, peak_memory,
                     detail, submits_child_job, version, stderr_path, detail_code, detail_path
              from attempt where job_id = $1 and task_index = index
              union all
              select attempt, launcher_id, started_at, null, null, null, null, null, null, null, false, null, null,
                     null, null
              from claim where job_id = $1 and task_index = index and started_at is not null
              offset 0) as found
order by index, number;

-- name: read_task_names
select index, name
from unnest($2::integer[]) as wanted (index),
     lateral (select name from task_detail where job_id = $1 and task_index = index offset 0) as found
where name is not null;

-- name: read_events
select seq, at, first_index, last_index, step, state, reason, attempt
from event where job_id = $1 and seq > $2 order by seq limit $3;

-- name: read_shared_spec
-- That of the task $2, which may have been added later than the job's first tasks.
select options, secrets
from (select 1, options, secrets
      from (select * from addition where job_id = $1 and last_index >= $2 order by last_index limit 1) as found
      where first_index <= $2
      union all
      select 2, options, secrets from job_spec where job_id = $1) as specs (rank)
order by rank limit 1;

-- name: read_job_scheduling
select queue.id, queue.owner, project, site, cpus, memory, amounts, time_limit_us, mode, nodes, ranks, pools,
       placement, queue.scheduler_options, is_race, program, run_us / nullif(runs, 0),
       max_running, last_own_index,
       (select count(*) from job as other
        where other.owner = job.owner and other.ended_at is null and other.runnable
          and other.priority > job.priority),
       final_index, max_failures is null
from job join queue on queue.id = queue_id where job.id = $1;

-- name: read_task_group_scheduling
select queue.id, owner, project, site, cpus, memory, amounts, time_limit_us, mode, nodes, ranks, pools,
       placement, queue.scheduler_options,
       (select max_running from throttle where job_id = $1 and number = task_group.throttle and used >= max_running)
from task_group, lateral (select * from queue where id = queue_id offset 0) as queue
where job_id = $1 and number = (select number from group_of_task($1, $2));

-- name: has_captured_errors
-- A purge leaves an empty chunk behind.
select exists (select from output_chunk
               where job_id = $1 and task_index = $2 and attempt = $3 and output_number = 2
                 and (length(data) > 0 or stored_size > 0));

-- name: find_blocking_parent
-- A parent that has failed comes before one that is unfinished. One that has been purged comes first of all,
-- since no retry of the others could bring the task back.
select edge.parent_job, nullif(edge.parent_index, -1), edge.gate = 'broken', is_purged, needs_failure
from unnest(array[-1, $2::integer]) as wanted (index),
     lateral (select * from dependency_by_child where child_job = $1 and child_index = index and gate > 'open'
              offset 0) as edge,
     lateral (select not exists (select from job where job.id = edge.parent_job offset 0)) as parent (is_purged)
order by edge.gate desc, is_purged desc, edge.parent_job, edge.parent_index limit 1;

-- name: read_parents_of_job
select parent.id
from (select distinct id
      from (select parent_job as id from dependency_by_child where child_job = $1 offset 0) as edge) as parent,
     lateral (select parent_job from job where job.id = parent.id offset 0) as found
where parent.id <> $1 and found.parent_job is distinct from $1
order by parent.id;

-- name: find_outermost_workflow
with recursive above (id) as (
    select parent_job from job where job.id = $1
    union all
    select (select parent_job from job where job.id = above.id) from above where above.id is not null)
select min(id) from above;

-- name: find_silent_launcher
-- The launcher that has the task, and how long ago its lease ran out.
select host, -microseconds_until(expires_at) from launcher
where id = (select launcher_id from claim where job_id = $1 and task_index = $2) and expires_at < now();

-- name: sum_queues
select job.owner, project, mode, count(*), sum(held), sum(waiting), sum(ready), sum(running), sum(done),
       sum(failed), sum(cancelled)
from job join queue on queue.id = queue_id
where ended_at is null group by job.owner, project, mode order by job.owner, project, mode;

-- name: sum_backlog
-- Sums the backlog by the site that jobs ask for. A task is taken to run as long as its job's others have;
-- failing that, for its time limit; failing that, for a minute.
select site, sum(ready), sum(held + waiting), sum(ready::bigint * cpus)::bigint,
       least(sum(ready::numeric * cpus * coalesce(run_us / nullif(runs, 0), nullif(time_limit_us, 0), 60000000)),
             1e18)::bigint
from job join queue on queue.id = queue_id where ended_at is null group by site;

-- name: count_running_tasks
select site, sum((select count(*) from claim where launcher_id = launcher.id and started_at is not null))::bigint
from launcher join partition on partition.id = partition_id where launcher.ended_at is null group by site;

-- name: count_tasks_of_projects
-- Tasks that have not started count for the site that they ask for, and the others for the one where they run.
select project, site, sum(ready), sum(held + waiting), 0::bigint
from job join queue on queue.id = queue_id where ended_at is null and project = any ($1::text[]) group by project, site
union all
select running.project, site, 0, 0, sum(tasks)::bigint
from launcher join partition on partition.id = partition_id,
     lateral (select (select project from job join queue on queue.id = queue_id where job.id = job_id), count(*) as tasks
              from unnest(array(select job_id from claim where launcher_id = launcher.id and started_at is not null)) as job_id
              group by job_id offset 0) as running
where launcher.ended_at is null and running.project = any ($1::text[]) group by running.project, site;

-- name: find_old_transaction
-- The start time of another role's transaction may be hidden. Ours never stay open long, and a vacuum holds
-- nothing back.
select pid, coalesce(usename::text, ''), coalesce(application_name, ''), behind, -microseconds_until(xact_start)
from pg_stat_activity, lateral (values (greatest(age(backend_xmin), age(backend_xid)))) as lag (behind)
where behind >= $1 and coalesce(-microseconds_until(xact_start) > $2, true) and usename is not null
  and (datname = current_database() or datname is null or backend_xid is not null)
order by behind desc limit 1;

-- name: read_own_spec
select spec, is_sealed from task_detail where job_id = $1 and task_index = $2 and spec is not null;

-- name: read_task_values
select index, names, cells from unnest($2::integer[]) as wanted (index), values_of_task($1, index)
where (select has_parameters from job where id = $1);

-- name: read_stored_tasks
-- The last column tells the additions of a job apart, and is null for the tasks of its submission.
select index, coalesce(name, (select cells from values_of_task($1, index)), ''), coalesce(spec, ''),
       coalesce(is_sealed, false), (select number from group_of_task($1, index)),
       (select last_index
        from (select * from addition where job_id = $1 and last_index >= index order by last_index limit 1) as found
        where first_index <= index)
from unnest($2::integer[]) as wanted (index)
left join lateral (select * from task_detail where job_id = $1 and task_index = index offset 0) as own on true;

-- name: read_revision
select revision from task_group where job_id = $1 and number = $2 and revision is not null;

-- name: read_shown_group
select coalesce(shown_group, 0) from job where id = $1;

-- name: read_groups_of_attempts
select index, number, coalesce(group_number, 0)
from unnest($2::integer[]) as wanted (index),
     lateral (select number, group_number from attempt where job_id = $1 and task_index = index
              union all
              select attempt, group_number from claim where job_id = $1 and task_index = index
              offset 0) as found;

-- name: measure_database
select pg_database_size(current_database());
