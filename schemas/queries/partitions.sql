-- name: add_partition
insert into partition (site, state, secret_digest, owner, project, mode, is_reserved, time_limit_us, ends_at)
values ($1, 'submitting', $2, $3, $4, $5, $6, $7, now() + $7::bigint * interval '1 microsecond')
returning id;

-- name: order_partition
insert into partition (site, state, secret_digest, owner, project, mode, queue_id, job_id, nodes, cores,
                       time_limit_us, tag, is_reserved, scheduler_options, begin_at)
values ($1, 'submitting', '', $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12,
        (select begin_at from gang_member join gang on id = gang_id where queue_id = $5 and begin_at > now()));

-- name: begin_submission
update partition set secret_digest = $2, directory = $3, submitted_at = now()
where id = $1 and submitted_at is null and state = 'submitting' returning id;

-- name: note_uncertain_submission
update partition set note = $2, submitted_at = now() where id = $1 and state = 'submitting';

-- name: note_partition_handle
update partition set handle = $2, state = case state when 'submitting' then 'queued' else state end,
                     note = case state when 'submitting' then null else note end
where id = $1;

-- name: note_scheduler_status
update partition set reason = nullif($2, ''), started_at = coalesce(started_at, case when $3 then now() end)
where id = $1;

-- name: drain_partition
update partition set state = 'draining', note = nullif($2, '') where id = $1 and state < 'draining';

-- name: amend_partition_note
update partition set note = $2 where id = $1 and state = 'draining';

-- name: drop_unsent_partition
update partition set state = 'ended', ended_at = now(), note = coalesce(nullif($2, ''), note)
where id = $1 and submitted_at is null and state <> 'ended';

-- name: mark_partition_failed
update partition set has_failed = true where id = $1 and not has_failed returning id;

-- name: extend_submit_backoff
-- Partitions that were ordered together count once.
insert into submit_backoff (site, owner, project, queue_id, scheduler_options, consecutive_failures,
                            wasted_allocations, partition_id)
select site, owner, project, queue_id, scheduler_options,
       coalesce(consecutive_failures + (created_at > at)::integer, 1),
       coalesce(wasted_allocations + (has_started and created_at > at)::integer, has_started::integer), $1
from (select site, coalesce(owner, '') as owner, coalesce(project, '') as project, queue_id, scheduler_options,
             created_at, started_at is not null as has_started
      from partition where id = $1) as failing
left join active_submit_backoff using (site, owner, project, queue_id, scheduler_options)
on conflict (site, owner, project, queue_id, md5(scheduler_options)) do update
    set (consecutive_failures, wasted_allocations, at, partition_id)
      = (excluded.consecutive_failures, excluded.wasted_allocations, now(), $1);

-- name: end_partition
with ended as (
    update partition set state = 'ended', ended_at = now(), note = $2, reason = null
    where id = $1 and state <> 'ended' returning site, tag, core_seconds_charged(partition) as charged)
update site set spent_core_ms = spent_core_ms + (1000 * charged)::bigint
from ended where name = ended.site and tag is not null;

-- name: list_live_partitions
select id from partition where ended_at is null order by id;

-- name: list_ended_partitions
select id from partition where ended_at is not null and ($1::text is null or coalesce(owner, $1) = $1)
order by ended_at desc limit $2;

-- name: list_written_off_partitions
-- These partitions were never seen at their scheduler, so they may yet turn up there.
select id from partition
where ended_at > now() - interval '1 hour' and site = $1 and submitted_at is not null and started_at is null
  and case when handle is null then ended_at > submitted_at + $2::bigint * interval '1 microsecond' else has_failed end;

-- name: find_ended_tags
select tag from partition where tag = any ($1::text[]) and state = 'ended';

-- name: read_partitions
select id, site, state, coalesce(handle, ''), owner, project, mode, queue_id, is_reserved, job_id,
       coalesce((select placement from queue where id = queue_id), 'packed'),
       coalesce((select cpus from queue where id = queue_id), 1),
       coalesce((select ranks from queue where id = queue_id), 0),
       coalesce(tag, ''), coalesce(nodes, 0), coalesce(cores, 0), coalesce(directory, ''), coalesce(reason, ''),
       coalesce(note, ''), has_failed, time_limit_us, -microseconds_until(created_at),
       case when ended_at is null then microseconds_until(ends_at) end, -microseconds_until(submitted_at),
       microseconds_until(coalesce(ended_at, now())) - microseconds_until(started_at), history.*,
       created_at, started_at, ended_at, begin_at, scheduler_options
from partition,
     lateral (select count(*), coalesce(sum(tasks), 0)::bigint, count(last_at) > 0,
                     coalesce(-microseconds_until(max(greatest(joined_at, last_at))), 0)
              from launcher,
                   lateral (select sum(tasks) as tasks, max(last_at) as last_at from usage
                            where launcher_id = launcher.id) as used
              where partition_id = partition.id) as history
where id = any ($1::bigint[]) order by id;

-- name: estimate_busy_time
-- Estimates how long each partition's running tasks will go on. A task that has run longer than is usual for
-- its job is taken to be half done.
select partition_id, avg(greatest(usual - age, age))::bigint
from launcher,
     lateral (select job_id, -microseconds_until(started_at) as age from claim
              where launcher_id = launcher.id and started_at is not null offset 0) as claim,
     lateral (select coalesce(run_us / nullif(runs, 0), (select time_limit_us from queue where id = queue_id)) as usual
              from job where id = job_id offset 0) as job
where launcher.ended_at is null group by partition_id;
