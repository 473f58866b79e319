-- Tasks that start together (libhtcgrid/store/gangs.hpp).

-- name: add_gang
with added as (insert into gang (timeout_us, tries, begin_at) values ($1, $2, from_microseconds($3)) returning id),
     flagged as (update job set has_details = true where id = any ($5::bigint[]))
insert into gang_member
select queue, added.id, job, task, name, processes
from added, (select unnest($4::bigint[]) as queue, unnest($5::bigint[]) as job, unnest($6::integer[]) as task,
                    unnest($7::text[]) as name, unnest($8::integer[]) as processes) as member;

-- name: list_live_gangs
select id from gang where state <> 'ended' order by id;

-- name: find_gang_of_job
select gang_id from gang_member where job_id = $1 limit 1;

-- name: read_gang
select state, timeout_us, tries, greatest(microseconds_until(begin_at), 0),
       case when gathering_since is not null then -microseconds_until(greatest(gathering_since, begin_at)) end,
       coalesce(note, '')
from gang where id = $1;

-- name: read_gang_members
select queue.id, queue.owner, project, queue.site, cpus, memory, amounts, time_limit_us, mode, nodes, ranks, pools,
       placement, queue.scheduler_options,
       member.job_id, task_index, name, processes,
       (select ready + running > 0 and id > (select last_job from restore_wait) from job where id = member.job_id),
       seat.*
from gang_member as member cross join queue_by_id(member.queue_id) as queue
left join lateral (
    select site, coalesce(contact, host)
    from partition join launcher on partition.id = partition_id
    where partition.ended_at is null and state = 'running' and queue_id = member.queue_id and launcher.ended_at is null
    order by launcher.id limit 1) as seat on true
where gang_id = $1 order by member.job_id, task_index;

-- name: awaits_gang
-- A member may stage its files in while it waits for the others.
select (select state = 'gathering' from gang where id = gang_id)
       and not coalesce((select state = 'ready' from task_span where job_id = member.job_id and last_index = 0), false)
from gang_member as member where queue_id = $1;

-- name: note_gathering
update gang set gathering_since = case when $2 then now() end where id = $1;

-- name: move_gang
update gang set state = $2, note = nullif($3, '') where id = $1 and state < $2 returning id;

-- name: replace_own_spec
with marked as (update job set has_details = true where id = $1)
insert into task_detail (job_id, task_index, spec, is_sealed) values ($1, $2, $3, true)
on conflict (job_id, task_index) do update set spec = excluded.spec, is_sealed = true;
