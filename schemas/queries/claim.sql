-- name: runnable_queues
-- Hops along the index from each queue to the next, so the cost does not grow with the backlog. The queues $1
-- come too, and each row says whether the tables have runnable work in it.
with recursive hop (id) as (
    (select queue_id from job where runnable order by queue_id limit 1)
    union all
    select (select queue_id from job where runnable and queue_id > hop.id order by queue_id limit 1)
    from hop where hop.id is not null),
group_hop (id) as (
    (select queue_id from task_group where runnable order by queue_id limit 1)
    union all
    select (select queue_id from task_group where runnable and queue_id > group_hop.id order by queue_id limit 1)
    from group_hop where group_hop.id is not null),
found (ids) as materialized (select array(select id from hop where id is not null
                                          union all select id from group_hop where id is not null))
select id, owner, project, site, cpus, memory, amounts, time_limit_us, mode, nodes, ranks, pools,
       placement, scheduler_options, id = any (ids),
       (select last_job from restore_wait)
from found, lateral (select * from queue where id = any (ids || $1::bigint[]) offset 0) as queue;

-- name: runnable_jobs
-- Jobs up to $3, and their child jobs, wait after a restore.
select position, head.*
from (select unnest($1::bigint[]) as queue, unnest($2::integer[]) as depth,
             generate_subscripts($1, 1)::bigint as position) as wanted,
     lateral ((select id, 0, priority, turn, claimed,
                      least(ready + running, max_running - active_children) - claimed,
                      run_us / nullif(runs, 0),
                      max_failures is not null and failed > 0, has_retries,
                      case when last_own_index is null then false else has_only_stages_left(job) end
               from job where runnable and queue_id = wanted.queue and least(id, parent_job) > $3::bigint
               order by priority desc, turn limit wanted.depth)
              union all
              select job_id, number, task_group.priority, task_group.turn, task_group.claimed, room,
                     task_group.run_us / nullif(task_group.runs, 0),
                     max_failures is not null and failed > 0, has_retries, false
              from (select * from task_group, room_of_group(task_group)
                    where runnable and queue_id = wanted.queue and room > 0
                      and ($3 = 0 or (select least(id, parent_job) from job where id = task_group.job_id) > $3)
                    order by priority desc, turn limit wanted.depth) as task_group,
                   lateral (select * from job where id = job_id offset 0) as job) as head;

-- name: read_throttle_room
select position, limits.number, max_running - used
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as group_number,
             generate_subscripts($1, 1) as position) as wanted,
     lateral (select throttle from task_group where job_id = job and number = group_number offset 0) as found,
     lateral (select * from throttle where job_id = job and number = found.throttle offset 0) as limits;

-- name: lock_granted_launchers
-- Waiting for a launcher's row while holding a job's could deadlock.
select launcher.id, session, launcher.ended_at is null and not is_silent and partition.state = 'running'
from launcher join partition on partition.id = partition_id
where launcher.id = any ($1::bigint[]) for no key update of launcher skip locked;

-- name: add_claims
insert into claim (launcher_id, job_id, task_index, attempt, failures, losses, interruptions, retries,
                   group_number, queue_id, uses_pools, token)
select launcher, job, index, attempt, coalesce(failures, 0), coalesce(losses, 0), coalesce(interruptions, 0),
       coalesce(retries, 0), coalesce(group_number, 0), queue, coalesce(uses_pools, false), $12::bigint
from (select unnest($1::bigint[]) as launcher, unnest($2::bigint[]) as job, unnest($3::integer[]) as index,
             unnest($4::integer[]) as attempt, unnest($5::integer[]) as failures,
             unnest($6::integer[]) as losses, unnest($7::integer[]) as interruptions,
             unnest($8::integer[]) as retries, unnest($9::integer[]) as group_number,
             unnest($10::bigint[]) as queue, unnest($11::boolean[]) as uses_pools) as new;

-- name: read_claimed_details
select position, coalesce(name, ''), coalesce(spec, ''), is_sealed
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as index,
             generate_subscripts($1, 1) as position) as wanted,
     lateral (select * from task_detail where job_id = job and task_index = index offset 0) as found;

-- name: read_job_specs
select job_id, options, secrets from job_spec where job_id = any ($1::bigint[]);

-- name: read_claimed_additions
select position, options, secrets
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as index,
             generate_subscripts($1, 1) as position) as wanted,
     lateral (select * from addition where job_id = job and last_index >= index order by last_index limit 1) as found
where first_index <= index;

-- name: read_claimed_values
select position, cells
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as index,
             generate_subscripts($1, 1) as position) as wanted,
     values_of_task(job, index);

-- name: read_claimed_revisions
select position, revision
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as group_number,
             generate_subscripts($1, 1) as position) as wanted,
     lateral (select revision from task_group where job_id = job and number = group_number offset 0) as found
where revision is not null;
