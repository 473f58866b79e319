-- name: list_task_overflows
select output_number, host, path, size, dropped from output_overflow
where job_id = $1 and task_index between $2 and $3 and path <> '';

-- name: note_purged_output
-- A row without a path or a size shows a reader how many bytes of that stream are gone.
insert into output_overflow (job_id, task_index, attempt, output_number, host, path, size, dropped, delivered)
select $1, task_index, attempt, output_number, '', '', 0, sum(coalesce(stored_size, octet_length(data))), true
from output_chunk
where job_id = $1 and task_index between $2 and $3 and output_number <= 2
group by task_index, attempt, output_number having sum(coalesce(stored_size, octet_length(data))) > 0
on conflict (job_id, task_index, attempt, output_number) do update
    set host = '', path = '', size = 0, delivered = true,
        dropped = excluded.dropped + output_overflow.dropped
                  + case when output_overflow.path <> '' then output_overflow.size else 0 end;

-- name: purge_output
-- The first chunk of each stream stays, empty, and so do the names of the files. Readers then notice the
-- loss.
with discarded as (insert into discarded_path
                   select distinct stored_path from output_chunk
                   where job_id = $1 and task_index between $2 and $3 and stored_path is not null on conflict do nothing),
     emptied as (update output_chunk set data = '', stored_path = null, stored_size = null
                 where job_id = $1 and task_index between $2 and $3 and output_number <= 2 and byte_offset = 0),
     files as (update output_file set delivered = true
               where job_id = $1 and task_index between $2 and $3)
delete from output_chunk
where job_id = $1 and task_index between $2 and $3 and (output_number > 2 or byte_offset > 0);

-- name: purge_own_descriptions
-- Returns the uploaded files that only these tasks had.
with details as (update task_detail set spec = null, is_sealed = false
                 where job_id = $1 and task_index between $2 and $3 and spec is not null),
     uses as (delete from job_file
              where ctid = any (array(select place from job_file_by_job where job_id = $1))
                and only_task between $2 and $3
              returning file_id, attached_at)
select file_id, max(attached_at) over () from uses;

-- name: detach_files
with uses as (delete from job_file where ctid = any (array(select place from job_file_by_job where job_id = $1))
              returning file_id, attached_at)
select file_id, max(attached_at) over () from uses;

-- name: purge_overflows
delete from output_overflow where ctid = any (array(
    select found.ctid
    from unnest($1::bigint[]) as job, lateral (select ctid from output_overflow where job_id = job offset 0) as found))
returning output_number, host, path, size, dropped;

-- name: purge_jobs
-- Deletes all of the jobs' rows except those of their tasks. Returns the input files that they had.
with task_groups as (delete from task_group where job_id = any ($1::bigint[]) returning queue_id),
     throttles as (delete from throttle where job_id = any ($1::bigint[])),
     children as (delete from child_job where job_id = any ($1::bigint[])),
     reports as (delete from job_report where job_id = any ($1::bigint[])),
     mail as (delete from job_mail where job_id = any ($1::bigint[])),
     specs as (delete from job_spec where job_id = any ($1::bigint[])),
     uses as (delete from job_file where ctid = any (array(
                  select place from unnest($1::bigint[]) as job,
                                    lateral (select place from job_file_by_job where job_id = job offset 0) as found))
              returning file_id, attached_at),
     purged as (delete from job where id = any ($1::bigint[]) returning submitted_at, queue_id),
     members as (delete from gang_member where job_id = any ($1::bigint[]) returning gang_id),
     gangs as (delete from gang where id = any (array(select gang_id from members))
               and (select bool_and(job_id = any ($1::bigint[])) from gang_member where gang_id = gang.id)),
     own_queues as (delete from queue where placement <> 'packed'
                    and id = any (array(select queue_id from purged union all select queue_id from task_groups)))
select distinct file_id, greatest((select max(submitted_at) from purged), max(attached_at) over ()) from uses;

-- name: purge_files
-- A file that was offered again after the purged job came in may be on its way to another.
with purged as (
    delete from file where id = any (array(
        select id from file
        where owner = $1
          and ((id = any ($2::bigint[]) and offered_at <= from_microseconds($3))
               or offered_at < now() - interval '1 day')
          and not exists (select from job_file where file_id = file.id offset 0)
        for update skip locked))
    returning stored_path)
insert into discarded_path select stored_path from purged where stored_path is not null on conflict do nothing;

-- name: purge_tasks
-- Deletes the tasks $2 to $3 and the events $4 to $5 of the jobs $1. Edges to their children stay, so that a
-- child of a failed job does not become ready.
with jobs (job) as (select unnest($1::bigint[])),
spans as (delete from task_span where ctid = any (array(
    select found.ctid from jobs, lateral (select ctid from task_span where job_id = job
                                          and last_index between $2::bigint and $3::bigint offset 0) as found))),
details as (delete from task_detail where ctid = any (array(
    select found.ctid from jobs, lateral (select ctid from task_detail where job_id = job
                                          and task_index between $2 and $3 offset 0) as found))),
additions as (delete from addition where ctid = any (array(
    select found.ctid from jobs, lateral (select ctid from addition where job_id = job
                                          and last_index between $2 and $3 offset 0) as found))),
sweeps as (delete from sweep where ctid = any (array(
    select found.ctid from jobs, lateral (select ctid from sweep where job_id = job
                                          and last_index between $2 and $3 offset 0) as found))),
parameters as (delete from parameter_row where ctid = any (array(
    select found.ctid from jobs, lateral (select ctid from parameter_row where job_id = job
                                          and row_index between $2 and $3 offset 0) as found))),
attempts as (delete from attempt where ctid = any (array(
    select found.ctid from jobs, lateral (select ctid from attempt where job_id = job
                                          and task_index between $2 and $3 offset 0) as found))),
chunks as (delete from output_chunk where ctid = any (array(
    select found.ctid from jobs, lateral (select ctid from output_chunk where job_id = job
                                          and task_index between $2 and $3 offset 0) as found))),
files as (delete from output_file where ctid = any (array(
    select found.ctid from jobs, lateral (select ctid from output_file where job_id = job
                                          and task_index between $2 and $3 offset 0) as found))),
edges as (delete from dependency where ctid = any (array(
    select place from jobs, lateral (select place from dependency_by_child where child_job = job
                                     and child_index between $2 and $3 offset 0) as found)))
delete from event where ctid = any (array(
    select found.ctid from jobs, lateral (select ctid from event where job_id = job
                                          and seq between $4::bigint and $5::bigint offset 0) as found));

-- name: add_purged_jobs
insert into purged_job select unnest($1::bigint[]);

-- name: find_purged_job
select job_id from purged_job order by job_id limit 1;

-- name: measure_sweep
-- Returns the task and the event that lie $4 rows beyond $2 and $3, or null if there are fewer rows. The lock
-- makes concurrent sweeps take turns.
select least(
    (select last_index from task_span where job_id = $1 and last_index >= $2::bigint order by 1 offset $4 limit 1),
    (select task_index from task_detail where job_id = $1 and task_index >= $2 order by 1 offset $4 limit 1),
    (select last_index from addition where job_id = $1 and last_index >= $2 order by 1 offset $4 limit 1),
    (select row_index from parameter_row where job_id = $1 and row_index >= $2 order by 1 offset $4 limit 1),
    (select task_index from attempt where job_id = $1 and task_index >= $2 order by 1 offset $4 limit 1),
    (select task_index from output_chunk where job_id = $1 and task_index >= $2 order by 1 offset $4 limit 1)),
    (select seq from event where job_id = $1 and seq >= $3 order by 1 offset $4 limit 1)
from purged_job where job_id = $1 for update;

-- name: end_sweep
delete from purged_job where job_id = $1;

-- name: find_expired_jobs
-- A job's time counts at the earliest from the upgrade that brought expiry. A child job expires with its
-- workflow.
select id from job
where greatest(ended_at, kept_from) < now() - $1::bigint * interval '1 microsecond'
  and ended_at is not null and parent_job is null
  and (select applied_at from schema_version where version = 6) < now() - $1::bigint * interval '1 microsecond'
order by greatest(ended_at, kept_from) limit $2;

-- name: time_to_next_expiry
select $1::bigint + microseconds_until(greatest(
    least((select greatest(ended_at, kept_from) from job where ended_at is not null and parent_job is null
           order by 1 limit 1), now()),
    (select applied_at from schema_version where version = 6)));

-- name: recheck_expired_jobs
-- Returns the jobs that have not been retried or fetched from since they were found to be expired.
select id from unnest($1::bigint[]) as found (job),
               lateral (select id, ended_at, kept_from from job where id = found.job offset 0) as current
where ended_at is not null and greatest(ended_at, kept_from) < now() - $2::bigint * interval '1 microsecond';

-- name: find_jobs_with_unfetched_output
-- Only the long output of a task's newest attempt can be fetched. If its path is relative it is an output file.
select job from unnest($1::bigint[]) as job
where exists (select from output_file where job_id = job and not delivered offset 0)
   or exists (select from (select task_index, attempt from output_overflow
                           where job_id = job and not delivered and size > 0 and substring(path for 1) in ('', '/')
                           offset 0) as unread
              where attempt = (select attempts from task_span where job_id = job and last_index >= unread.task_index
                               order by last_index limit 1));

-- name: find_jobs_with_lifetime_left
-- A grid client has been promised the job until its termination time, which for a subjob is its multijob's.
select job from unnest($1::bigint[]) as job,
                lateral (select ends_at, parent_id, is_destroyed from grid_job where job_id = job offset 0) as own
where not is_destroyed and coalesce(ends_at, (select ends_at from grid_job where id = own.parent_id)) > now();

-- name: postpone_expiry
-- The jobs $2 are spared until they are fetched from. The others of $1 are looked at again after keep_jobs.
update job set kept_from = case when id = any ($2::bigint[]) then 'infinity' else now() end
where id = any ($1::bigint[]);
