-- name: check_partition
select site, owner, project, mode, queue_id, is_reserved, case when queue_id <> 0 then nodes else 1 end,
       time_limit_us, microseconds_until(ends_at), scheduler_options, coalesce(command_sites, ''), state, tag is not null
from partition where id = $1 and secret_digest = $2 for no key update;

-- name: join_launcher
-- No row comes back for a launcher that has been written off, or that has connected again since. The first
-- launcher of a batch job reports when that job began ($11 ago) and when it ends. A launcher inherits the
-- quarantine of its host.
with started as (
    update partition
    set state = 'running', reason = null, note = null, cores = case when tag is not null then greatest(cores, $5) end,
        started_at = greatest(submitted_at, least(started_at, now() - $11::bigint * interval '1 microsecond')),
        ends_at = coalesce(ends_at, case when tag is not null then now() + $10::bigint * interval '1 microsecond' end)
    where id = $1 and state in ('submitting', 'queued'))
insert into launcher (partition_id, token, host, pid, cores, memory, amounts, expires_at, session, ends_at,
                      contact, offline_limit_us, quarantined_until)
values ($1, $2, $3, $4, $5, $6, $7, now() + $8::bigint * interval '1 microsecond', $9,
        now() + $10::bigint * interval '1 microsecond', nullif($12, ''), $13,
        (select max(quarantined_until) from launcher
         where quarantined_until > now() and quarantined_owner is null and host = $3
           and owner_of_launcher(id) = (select coalesce(owner, '') from partition where id = $1)))
on conflict (partition_id, token) do update
    set session = excluded.session, expires_at = excluded.expires_at, is_silent = false,
    offline_limit_us = greatest(launcher.offline_limit_us, excluded.offline_limit_us)
    where launcher.ended_at is null and launcher.session < excluded.session
returning id, session, coalesce(microseconds_until(quarantined_until), 0), quarantined_owner;

-- name: read_claims
select job_id, task_index, attempt, token, group_number, owner, project, cpus, memory, amounts, mode
from claim, queue_by_id(queue_id) where launcher_id = $1;

-- name: lock_sessions
select id, session, (select state = 'running' from partition where id = partition_id)
from launcher where id = any ($1::bigint[]) and ended_at is null and not is_silent order by id for no key update;

-- name: renew_leases
with renewed as (
    update launcher set expires_at = now() + lease.left_us * interval '1 microsecond'
    from (select unnest($1::bigint[]) as id, unnest($2::bigint[]) as left_us) as lease,
         lateral (select ctid from launcher where id = lease.id offset 0) as found
    where launcher.ctid = found.ctid)
select now();

-- name: lock_expired_launchers
select id from launcher where ended_at is null and not is_silent and expires_at < now()
order by id limit 64 for no key update skip locked;

-- name: mark_launchers_silent
-- Launchers that have no task are ended at once, since there is nothing to wait for.
update launcher
set is_silent = true,
    ended_at = case when (select job_id from claim where launcher_id = launcher.id limit 1) is null then now() end
where id = any ($1::bigint[]);

-- name: read_silent_launchers
select id, session, partition_id, offline_limit_us, (select count(*) from claim where launcher_id = launcher.id)
from launcher where ended_at is null and is_silent order by id;

-- name: lock_silent_launcher
select partition_id from launcher where id = $1 and session = $2 and ended_at is null and is_silent for no key update;

-- name: read_end_note
select note from partition where id = $1 and state = 'ended' and note <> '';

-- name: lock_dead_launchers
-- A launcher's tokens all begin with $2.
select id from launcher
where partition_id = $1 and ended_at is null and substring(token for length($2::bytea)) = $2
order by id for no key update;

-- name: lock_launchers_of_partition
select id from launcher where partition_id = $1 and ended_at is null order by id for no key update;

-- name: end_launchers
with ended as (update launcher set ended_at = now() where id = any ($1::bigint[]))
select launcher_id, job_id, task_index, attempt, token from claim where launcher_id = any ($1::bigint[]);

-- name: read_pending_actions
select launcher_id, job_id, task_index, attempt, token, pending_action from claim_with_pending_action;

-- name: read_renewals
select launcher_id, uses.job_id, task_index, attempt, held.token, sealed_proxy
from credential,
     lateral (select * from job_credential where credential_id = credential.id offset 0) as uses,
     lateral (select * from claim
              where job_id = uses.job_id and task_index between first_index and last_index offset 0) as held
where refreshed_at > coalesce(now() - $1::bigint * interval '1 microsecond', '-infinity');

-- name: read_nodes
select site, owner, project, mode, queue_id, is_reserved, case when queue_id <> 0 then nodes else 1 end,
       time_limit_us, microseconds_until(least(partition.ends_at, launcher.ends_at)),
       partition.scheduler_options, coalesce(command_sites, ''), launcher.id, launcher.cores, memory, amounts, partition.id, host,
       greatest(microseconds_until(quarantined_until), 0), quarantined_owner, used.*
from launcher join partition on partition.id = partition_id,
     lateral (select coalesce(sum(running * case queue.mode when 'co' then launcher.cores else cpus end), 0)::bigint,
                     least(coalesce(sum(running::numeric * queue.memory), 0), launcher.memory)::bigint,
                     coalesce(sum(tasks), 0)::bigint,
                     partition.state = 'draining'
              from (select queue_id, count(*) as tasks, count(started_at) as running from claim
                    where launcher_id = launcher.id group by queue_id) as held,
                   queue_by_id(held.queue_id) as queue) as used
where launcher.ended_at is null and not is_silent order by launcher.id;

-- name: read_named_use
-- The named resources of the tasks that are running on these launchers.
select position, amounts, running
from unnest($1::bigint[]) with ordinality as wanted (launcher, position),
     lateral (select queue_id, count(*) as running from claim
              where launcher_id = launcher and started_at is not null group by queue_id) as held,
     queue_by_id(queue_id)
where amounts <> '';

-- name: read_node_failure_stats
-- Counts the good and bad attempts of the jobs $2 on each launcher except $1. An attempt that has lasted for
-- $3 counts as good. A user's own launchers can report anything, so they are no evidence against a shared
-- one.
select count(*) filter (where is_good), count(*) filter (where not is_good)
from unnest($2::bigint[]) as wanted (job),
     lateral ((select launcher_id, reason is null as is_good, reason from attempt
               where job_id = job order by task_index desc, number desc limit 256)
              union all
              (select launcher_id, nullif(started_at < now() - $3::bigint * interval '1 microsecond', false), null
               from claim where job_id = job order by task_index limit 256)) as seen
where launcher_id <> $1 and (reason is null or reason not in ('launcher_lost', 'launcher_stopped', 'cancelled'))
  and owner_of_launcher(launcher_id) = owner_of_launcher($1)
group by launcher_id;

-- name: quarantine_launcher
-- A quarantine is for the owner $3 alone, unless another is in force. It returns the owner, or null for all.
update launcher
set quarantined_until = now() + $2::bigint * interval '1 microsecond',
    quarantined_owner = case when quarantined_until > now() and quarantined_owner is distinct from $3 then null else $3 end
where id = $1 returning quarantined_owner;
