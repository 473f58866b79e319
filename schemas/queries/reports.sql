-- Each statement matches launcher and attempt against the claim, and so refuses stale reports.

-- name: mark_started
update claim set started_at = now() - reported.age_us * interval '1 microsecond'
from unnest($1::bigint[], $2::bigint[], $3::integer[], $4::integer[], $5::bigint[], $6::bigint[])
         as reported (launcher, job, index, number, age_us, token),
     claim_of(launcher, job, index, number, reported.token)
where claim.ctid = place and started_at is null
returning job_id, task_index, attempt;

-- name: add_chunks
insert into output_chunk
select job, index, number, output_number, byte_offset, data
from unnest($1::bigint[], $2::bigint[], $3::integer[], $4::integer[], $5::integer[], $6::bigint[], $7::bytea[],
            $8::bigint[]) as reported (launcher, job, index, number, output_number, byte_offset, data, token),
     claim_of(launcher, job, index, number, token)
on conflict do nothing
returning job_id;

-- name: take_claims
delete from claim
using unnest($1::bigint[], $2::bigint[], $3::integer[], $4::integer[], $5::bigint[]) with ordinality
          as reported (launcher, job, index, number, token, position),
      claim_of(launcher, job, index, number, reported.token)
where claim.ctid = place
returning position, queue_id, failures, losses, interruptions, retries, group_number, pending_action,
          started_at, now();

-- name: add_attempts
with reported (launcher, job, index, number, started, ended, reason, exit_code, signal, cpu_us, peak_memory, detail,
           queue_id)
as (select * from unnest($1::bigint[], $2::bigint[], $3::integer[], $4::integer[], $5::bigint[], $6::bigint[],
                         $7::end_reason[], $8::integer[], $9::integer[], $10::bigint[], $11::bigint[], $12::text[],
                         $13::bigint[])),
counted as (
    insert into usage
    select launcher, owner, project, sum(tasks),
           sum(seconds * cores_taken(needs, (select cores from launcher where id = sums.launcher))), now()
    from (select launcher, queue_id, coalesce(sum((ended - started)::double precision), 0) / 1e6 as seconds,
                 count(*) filter (where reason is null or reason not in ('launcher_lost', 'launcher_stopped')) as tasks
          from reported group by launcher, queue_id) as sums,
         queue_by_id(queue_id) as needs
    group by launcher, owner, project
    on conflict (launcher_id, owner, project) do update
        set tasks = usage.tasks + excluded.tasks, core_seconds = usage.core_seconds + excluded.core_seconds,
            last_at = now())
insert into attempt
select job, index, number, launcher, from_microseconds(started), from_microseconds(ended), reason,
       exit_code, signal, cpu_us, peak_memory, nullif(detail, '')
from reported;

-- name: add_long_streams
-- A row with a size and no path only notes that a long stream has not been read. Its bytes are in output_chunk.
insert into output_overflow
select job, index, number, output_number, '', '', size, 0
from unnest($1::bigint[], $2::bigint[], $3::integer[], $4::integer[], $5::integer[], $6::bigint[])
     as reported (launcher, job, index, number, output_number, size)
on conflict do nothing;

-- name: drop_earlier_files
with reported (job, index, number) as (select * from unnest($1::bigint[], $2::integer[], $3::integer[])),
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
select * from unnest($1::bigint[], $2::integer[], $3::integer[], $4::integer[], $5::bytea[], $6::bigint[],
                     $7::boolean[], $8::boolean[])
on conflict do nothing;
