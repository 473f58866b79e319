-- The task groups that a job gets after its submission (libhtcgrid/store/task_groups.hpp).

-- name: read_task_groups
select number, queue_id, priority, throttle from task_group where job_id = $1 and revision is null;

-- name: give_job_a_task_group
-- The job's tasks become its group 1, which takes over from the job's row in its queue.
with spans as (update task_span set group_number = 1 where job_id = $1),
     claims as (update claim set group_number = 1 where job_id = $1),
     marked as (update job set has_task_groups = true where id = $1)
insert into task_group (job_id, number, queue_id, priority, turn, live, claimed, runs, run_us)
select id, 1, queue_id, priority, turn, ready + running, claimed, runs, run_us from job where id = $1;

-- name: count_task_groups
select coalesce(max(number), 0) from task_group where job_id = $1;

-- name: find_revised_group
select number from task_group where job_id = $1 and revision_key = $2;

-- name: read_task_group
select queue.id, owner, project, site, cpus, memory, amounts, time_limit_us, mode, nodes, ranks, pools,
       placement, queue.scheduler_options, priority, throttle, coalesce(revision, '')
from task_group, lateral (select * from queue where id = queue_id offset 0) as queue
where job_id = $1 and number = $2;

-- name: add_revised_group
with marked as (update job set has_revisions = true where id = $1 and not has_revisions)
insert into task_group (job_id, number, queue_id, priority, throttle, revision, revision_key)
values ($1, $2, $3, $4, $5, $6, $7);

-- name: show_task_group
update job set (shown_group, queue_id, priority)
                   = (select number, queue_id, priority from task_group where job_id = $1 and number = $2),
               asked_memory = coalesce($3, asked_memory), asked_time_us = coalesce($4, asked_time_us)
where id = $1;

-- name: set_max_running
update job set max_running = $2 where id = $1;

-- name: set_has_retries
update job set has_retries = true where id = $1;

-- name: count_claims
select count(*) from claim where job_id = $1 and task_index between $2 and $3;
