-- Each statement matches launcher and attempt against the claim, and so refuses stale reports.

-- name: mark_started
update claim set started_at = now() - reported.age_us * interval '1 microsecond'
from (select unnest($1::bigint[]) as launcher, unnest($2::bigint[]) as job, unnest($3::integer[]) as index,
             unnest($4::integer[]) as number, unnest($5::bigint[]) as age_us,
             unnest($6::bigint[]) as token) as reported,
     claim_of(launcher, job, index, number, reported.token)
where claim.ctid = place and started_at is null
returning job_id, task_index, attempt;

-- name: add_chunks
insert into output_chunk
select job, index, number, output_number, byte_offset, data
from (select unnest($1::bigint[]) as launcher, unnest($2::bigint[]) as job, unnest($3::integer[]) as index,
             unnest($4::integer[]) as number, unnest($5::integer[]) as output_number,
             unnest($6::bigint[]) as byte_offset, unnest($7::bytea[]) as data,
             unnest($8::bigint[]) as token) as reported,
     claim_of(launcher, job, index, number, token)
on conflict do nothing
returning job_id;

-- name: take_claims
delete from claim
using (select unnest($1::bigint[]) as launcher, unnest($2::bigint[]) as job, unnest($3::integer[]) as index,
              unnest($4::integer[]) as number, unnest($5::bigint[]) as token,
              generate_subscripts($1, 1) as position) as reported,
      claim_of(launcher, job, index, number, reported.token)
where claim.ctid = place
returning position, queue_id, group_number, failures, losses, interruptions, retries, pending_action,
          started_at, now();

-- name: add_attempts
with reported (launcher, job, index, number, started, ended, reason, exit_code, signal, cpu_us, peak_memory, detail,
           queue_id, group_number)
as (select unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::integer[]), unnest($4::integer[]),
           unnest($5::bigint[]), unnest($6::bigint[]), unnest($7::end_reason[]), unnest($8::integer[]),
           unnest($9::integer[]), unnest($10::bigint[]), unnest($11::bigint[]), unnest($12::text[]),
           unnest($13::bigint[]), unnest($14::integer[])),
sums as (
    select launcher, job, reason, owner, project, attempts, started, cpu_us, peak_memory, longest_us,
           case when reason in ('launcher_lost', 'launcher_stopped') then 0 else attempts end as tasks,
           seconds * cores_taken(needs, case mode when 'co' then (select cores from launcher where id = sums.launcher) end)
               as core_seconds
    from (select launcher, job, queue_id, reason, count(*) as attempts, min(started) as started,
                 coalesce(sum((ended - started)::double precision), 0) / 1e6 as seconds,
                 coalesce(sum(cpu_us::double precision), 0) as cpu_us, max(peak_memory) as peak_memory,
                 max(ended - started) as longest_us
          from reported group by launcher, job, queue_id, reason) as sums,
         queue_by_id(queue_id) as needs),
counted as (
    insert into usage
    select launcher, owner, project, sum(tasks), sum(core_seconds), now() from sums group by launcher, owner, project
    on conflict (launcher_id, owner, project) do update
    set tasks = usage.tasks + excluded.tasks, core_seconds = usage.core_seconds + excluded.core_seconds,
        last_at = now()),
changes as (
    insert into use_change select owner, project, 0, sum(core_seconds), sum(attempts), reason from sums
    group by owner, project, reason),
records as (
    update job_record
    set tasks = job_record.tasks + more.tasks, core_seconds = job_record.core_seconds + more.core_seconds,
        cpu_seconds = cpu_seconds + cpu_us / 1e6, started_at = least(started_at, from_microseconds(started)),
        peak_memory = greatest(job_record.peak_memory, more.peak_memory),
        longest_us = greatest(job_record.longest_us, more.longest_us)
    from (select job, sum(tasks) as tasks, sum(core_seconds) as core_seconds, sum(cpu_us) as cpu_us,
                 min(started) as started, max(peak_memory) as peak_memory,
                 max(longest_us) filter (where reason is distinct from 'launcher_lost') as longest_us
          from sums group by job) as more,
         lateral (select ctid from job_record where job_id = job and number = 0 offset 0) as found
    where job_record.ctid = found.ctid)
insert into attempt
select job, index, number, launcher, from_microseconds(started), from_microseconds(ended), reason,
       exit_code, signal, cpu_us, peak_memory, nullif(detail, ''), group_number
from reported;

-- name: add_long_streams
-- A row with a size and no path only notes that a long stream has not been read. Its bytes are in output_chunk.
insert into output_overflow
select job, index, number, output_number, '', '', size, 0
from (select unnest($1::bigint[]) as launcher, unnest($2::bigint[]) as job, unnest($3::integer[]) as index,
             unnest($4::integer[]) as number, unnest($5::integer[]) as output_number,
             unnest($6::bigint[]) as size) as reported
on conflict do nothing;

-- name: drop_earlier_files
with reported (job, index, number) as (select unnest($1::bigint[]), unnest($2::integer[]), unnest($3::integer[])),
files as (
    delete from output_file where ctid = any (array(
        select found.ctid
        from reported, lateral (select ctid from output_file
                            where job_id = job and task_index = index offset 0) as found))),
chunks as (
    delete from output_chunk where ctid = any (array(
        select found.ctid
        from reported, lateral (select ctid from output_chunk
                            where job_id = job and task_index = index and attempt < number and output_number > 2
                            offset 0) as found))
    returning stored_path)
insert into discarded_path select distinct stored_path from chunks where stored_path is not null
on conflict do nothing;

-- name: add_output_files
insert into output_file (job_id, task_index, attempt, output_number, name, size, executable, succeeded)
select unnest($1::bigint[]), unnest($2::integer[]), unnest($3::integer[]), unnest($4::integer[]),
       unnest($5::bytea[]), unnest($6::bigint[]), unnest($7::boolean[]), unnest($8::boolean[])
on conflict do nothing;

-- name: add_rare_facts
-- Few attempts have these, so add_attempts is spared them.
update attempt set submits_child_job = new.submits_child_job, version = nullif(new.version, ''),
                   stderr_path = nullif(new.stderr_path, ''), detail_code = new.detail_code,
                   detail_path = nullif(new.detail_path, '')
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as index, unnest($3::integer[]) as number,
             unnest($4::boolean[]) as submits_child_job, unnest($5::text[]) as version,
             unnest($6::bytea[]) as stderr_path, unnest($7::detail_code[]) as detail_code,
             unnest($8::bytea[]) as detail_path) as new,
     lateral (select ctid from attempt where job_id = job and task_index = index and number = new.number
              offset 0) as found
where attempt.ctid = found.ctid;
