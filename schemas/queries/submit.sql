-- name: find_job_by_key
-- The lock is a write, so our answer waits for a synchronous standby even if the job's own commit did not.
select id, fingerprint, (select sources from job_spec where job_id = id)
from job where owner = $1 and key = $2 for key share;

-- name: find_or_add_queue
with found as (
    select id from queue
    where (owner, project, site, mode, cpus, memory, time_limit_us, ranks,
           md5(amounts || ' ' || pools || ' ' || scheduler_options))
        = ($1::text, $2::text, $3::text, $4::node_mode, $5::integer, $6::bigint, $7::bigint, $8::integer,
           md5($9::text || ' ' || $10::text || ' ' || $11::text))
      and placement = 'packed'),
added as (
    insert into queue (owner, project, site, mode, cpus, memory, time_limit_us, ranks, amounts, pools, scheduler_options)
    select $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11 where not exists (select from found)
    on conflict (owner, project, site, mode, cpus, memory, time_limit_us, ranks,
                 md5(amounts || ' ' || pools || ' ' || scheduler_options))
        where placement = 'packed'
    do update set owner = excluded.owner
    returning id)
select id from found union all select id from added;

-- name: add_own_queue
insert into queue (owner, project, site, mode, cpus, memory, time_limit_us, ranks, amounts, pools, scheduler_options,
                   nodes, placement)
values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) returning id;

-- name: raise_quota_counter
insert into task_quota_counter values ($1, $2)
on conflict (owner) do update set tasks = task_quota_counter.tasks + $2 returning tasks;

-- name: recount_quota_counter
update task_quota_counter
set tasks = $2 + (select coalesce(sum(held + waiting + ready + running), 0) from job
                  where owner = $1 and ended_at is null)
where owner = $1 returning tasks;

-- name: count_tasks_before_child_job
-- A child job waits only for tasks that will end without it. Other waiting tasks may be waiting for this very job.
select coalesce(sum(ready + running + case when parent_job is null or has_child_jobs then 0 else held + waiting end), 0)::bigint
from job where owner = $1 and ended_at is null;

-- name: add_job
with added as (
    insert into job (owner, name, key, fingerprint, queue_id, priority, max_failures, max_running, max_losses,
                     last_own_index, final_index, parent_job, parent_index, is_race, program, submitter_job,
                     submitter_index, has_details, has_task_groups, has_retries, is_workflow, has_edges,
                     has_dependents, runs_once, has_parameters, has_mail, part_of, ready, version)
    values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, false,
            false, $25, $26, $27, (select id from job where id = $29 and owner = $1), $30, 1)
    on conflict (owner, key) where key is not null do nothing
    returning id),
recorded as (
    -- A child job is the work of whoever has submitted its workflow.
    insert into job_record (job_id, owner, user_group, project, subject, name, cores)
    select added.id, $1, user_group, project,
           coalesce((select subject from job_record where job_id = $12 and number = 0), $28), $2, cpus::bigint * nodes
    from added, queue_by_id($5), group_of_owner($1))
insert into job_spec (job_id, options, secrets, sources) select id, $22, $23, $24 from added returning job_id;

-- name: add_task_details
insert into task_detail (job_id, task_index, name, spec, is_sealed, version)
select $1, index, nullif(name, ''), case when has_spec then spec end, is_sealed, nullif(version, '')
from (select unnest($2::integer[]) as index, unnest($3::bytea[]) as name, unnest($4::bytea[]) as spec,
             unnest($5::boolean[]) as has_spec, unnest($6::boolean[]) as is_sealed,
             unnest($7::text[]) as version) as added;

-- name: add_task_groups
insert into task_group (job_id, number, queue_id, priority, throttle)
select $1, unnest($2::integer[]), unnest($3::bigint[]), unnest($4::integer[]), unnest($5::integer[]);

-- name: attach_files
-- Returns the digests that the owner has not uploaded. A task of 0 in $4 stands for none.
with found as (
    select wanted.digest, id, nullif(task, 0) as task
    from (select unnest($3::text[]) as digest, unnest($4::integer[]) as task) as wanted
    left join lateral (select id from file where owner = $2 and digest = wanted.digest and complete
                       for key share) as stored on true),
attached as (insert into job_file (job_id, file_id, only_task) select $1, id, task from found where id is not null
             on conflict (file_id, job_id) do update set only_task = null where job_file.only_task is not null)
select digest from found where id is null;

-- name: add_dependencies
insert into dependency (child_job, parent_job, parent_index, child_index, gate, is_lenient, needs_failure)
select $1, unnest($2::bigint[]), unnest($3::integer[]), unnest($4::integer[]), unnest($5::gate[]),
       unnest($6::boolean[]), unnest($7::boolean[])
on conflict do nothing;

-- name: find_trials
select id from job
where owner = $1 and ended_at is null
  and (select placement = 'trial' and site = $2 from queue where id = queue_id);

-- name: add_to_quota_counter
update task_quota_counter set tasks = tasks + $2 where owner = $1;

-- name: add_throttles
insert into throttle (job_id, number, name, max_running)
select $1, number, name, max_running
from (select unnest($2::bytea[]) as name, unnest($3::integer[]) as max_running,
             generate_subscripts($2, 1) as number) as added;

-- name: count_similar_queues
-- Counts up to $6 queues with work that differ from a request only in such things as memory and time.
select count(*) from (
    select from queue
    where (owner, project, site, mode, cpus) = ($1::text, $2::text, $3::text, $4::node_mode, $5::integer)
      and placement = 'packed' and exists (select from job where runnable and queue_id = queue.id offset 0)
    limit $6) as found;

-- name: set_asked_request
update job set asked_memory = $2, asked_time_us = $3 where id = $1;

-- name: add_sweep
insert into sweep values ($1, $2, $3, $4, $5::integer[], $6::integer[]);

-- name: add_parameter_rows
insert into parameter_row
select $1, $2::integer + generate_subscripts($4::bytea[], 1) - 1, $3, unnest($4::bytea[]);

-- name: read_site_of_job
select site from job, queue_by_id(queue_id) where job.id = $1 and job.owner = $2;
