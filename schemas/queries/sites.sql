-- name: put_site
insert into site (name, scheduler, cores, memory, amounts, time_limit_us) values ($1, $2, $3, $4, $5, $6)
on conflict (name) do update set (scheduler, cores, memory, amounts, time_limit_us) = ($2, $3, $4, $5, $6);

-- name: define_site
-- A site that is defined anew starts with a clean record, and one that comes back with a full budget.
with defined as (
    insert into site (name, scheduler, cores, memory, amounts, definition, is_from_file, is_checked)
    values ($1, $2, 0, 0, '', $3, $4, false)
    on conflict (name) do update
        set (scheduler, definition, is_from_file, is_checked, is_removed, problem) = ($2, $3, $4, false, false, null),
            cores = case when site.is_removed then 0 else site.cores end,
            spent_core_ms = case when site.is_removed then 0 else site.spent_core_ms end)
delete from submit_backoff where site = $1;

-- name: lock_site
select definition from site where name = $1 and definition is not null and not is_removed for no key update;

-- name: note_site_capacity
-- From now on this machine runs only the tasks that ask for it, unless that site is remote ($9).
with measured as (
    update site set (architecture, cores, memory, amounts, time_limit_us, max_nodes, is_guessed, is_checked, problem,
                     rules, example)
                  = ($2, greatest($3, case when $8 then cores end), $4, $5, $6, $7, $8, true, null, $10, $11)
    where name = $1)
update partition set state = 'draining', note = 'a batch site was added'
where ended_at is null and site = 'local' and not is_reserved and not $9;

-- name: note_site_problem
update site set problem = $2 where name = $1 and problem is distinct from $2;

-- name: note_site_node
update site set cores = $2, memory = $3 where name = $1;

-- name: remove_site
with removed as (update site set is_removed = true where name = $1)
update partition set state = 'draining', note = 'its site was removed'
where ended_at is null and site = $1 and state < 'draining';

-- name: read_sites
select name, scheduler, cores, memory, amounts, time_limit_us, max_nodes, is_from_file, is_checked, is_removed,
       is_guessed, problem, coalesce(architecture, ''), spent_core_ms, definition, rules,
       exists (select from drain where scope = 'gateway' or (scope = 'site' and drain.name = site.name))
from site where $1 or not is_removed order by name;

-- name: read_site_example
select example from site where name = $1 and example is not null;

-- name: read_submit_backoffs
select backoff.site, backoff.owner, backoff.project, backoff.queue_id, consecutive_failures,
       -microseconds_until(at), coalesce(note, ''), backoff.scheduler_options, is_suspended
from active_submit_backoff as backoff join partition on partition.id = partition_id order by at desc;

-- name: read_needs
-- Sums the runnable tasks by queue and by rough length. The first tasks of a job to end are its shortest, so
-- their mean is trusted only once as many have ended as are running.
select queue.id, owner, project, site, cpus, memory, amounts, time_limit_us, mode, nodes, ranks, pools,
       placement, queue.scheduler_options, need.*
from (select queue_id, min(id), sum(tasks)::bigint, (sum(tasks::numeric * mean) / sum(tasks))::bigint, max(mean),
             bool_and(is_settled), -microseconds_until(min(submitted_at)), bool_and(is_staging), is_race,
             min(program)
      from (select id, queue_id, submitted_at, is_race, program,
                   least(ready + running, max_running - active_children) - claimed as tasks,
                   run_us / nullif(runs, 0) as mean, runs > 0 and runs >= running as is_settled,
                   case when last_own_index is null then false else has_only_stages_left(job) end as is_staging
            from job where runnable and least(id, parent_job) > (select last_job from restore_wait)
            union all
            select job_id, task_group.queue_id, submitted_at, is_race, program, room,
                   task_group.run_us / nullif(task_group.runs, 0),
                   task_group.runs > 0 and task_group.runs >= task_group.claimed, false
            from task_group, room_of_group(task_group),
                 lateral (select * from job where id = job_id offset 0) as job
            where task_group.runnable and least(job.id, parent_job) > (select last_job from restore_wait)) as job
      where tasks > 0
      group by queue_id, is_race, is_settled, floor(ln(mean + 1))) as need,
     lateral (select * from queue where id = need.queue_id offset 0) as queue
order by 15;
