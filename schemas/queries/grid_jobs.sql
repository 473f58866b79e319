-- name: add_grid_job
insert into grid_job (key, owner, subject, client_id, parent_id, job_id, unmet, sealed_description, ends_at,
                      protocol, awaits_commit, exit_code)
values ($1, $2, $3, $4, $5, $6, $7, $8, from_microseconds($9), $10, $11, $12)
on conflict (client_id, owner, subject) where client_id is not null do nothing
returning id;

-- name: find_grid_job
select id from (select * from grid_job where key = $1 offset 0) as found
where protocol = $2 and not is_destroyed and coalesce(ends_at > now(), true);

-- name: find_grid_job_by_client_id
select id from grid_job where client_id = $1 and owner = $2 and subject = $3;

-- name: read_grid_jobs
-- Returns each grid job of $1, followed by its subjobs.
select position, found.id, key, owner, subject, job_id, unmet, ends_at, protocol, awaits_commit, lost_stream, loss,
       credential_id, (select sealed_proxy from credential where id = credential_id), exit_code, fault, reason
from unnest($1::bigint[]) with ordinality as wanted (id, position),
     lateral (select * from grid_job where id = wanted.id
              union all
              select * from grid_job where parent_id = wanted.id offset 0) as found
order by position, found.id;

-- name: read_grid_description
select sealed_description from grid_job where id = $1;

-- name: end_grid_job_at
update grid_job set ends_at = from_microseconds($2) where id = $1 and not is_destroyed;

-- name: postpone_commit
update grid_job set ends_at = ends_at + $2::bigint * interval '1 microsecond'
where id = $1 and awaits_commit and not is_destroyed;

-- name: commit_grid_job
update grid_job set awaits_commit = false, ends_at = null
where id = $1 and awaits_commit and not is_destroyed and ends_at > now() returning id;

-- name: set_own_credential
update grid_job set credential_id = $2 where id = $1;

-- name: mark_grid_jobs_destroyed
update grid_job set is_destroyed = true, client_id = null,
                    ends_at = case when parent_id is null then now() + interval '1 day' end
where id = any ($1::bigint[]);

-- name: is_grid_job
select exists (select from grid_job where job_id = $1);

-- name: save_grid_outcome
-- The grid job counts as destroyed. A subjob's row stays with its parent, which is destroyed with its last
-- job.
with kept as (
    update grid_job set (job_id, exit_code, fault, reason, is_destroyed, client_id) = (null, $2, $3, $4, true, null),
                        ends_at = case when parent_id is null then now() + interval '1 day' end
    where job_id = $1 returning id, parent_id)
update grid_job set is_destroyed = true, client_id = null, ends_at = now() + interval '1 day'
where id = (select parent_id from kept)
  and (select count(job_id) from grid_job as subjob where subjob.parent_id = grid_job.id) = 1;

-- name: find_expired_grid_jobs
select id from grid_job where ends_at <= now() and not is_destroyed order by ends_at limit 100;

-- name: reap_grid_jobs
with unsubscribed as (delete from subscription where ends_at <= now())
delete from grid_job where ends_at <= now() and is_destroyed;

-- name: time_to_next_termination
select microseconds_until(least((select min(ends_at) from grid_job), (select min(ends_at) from subscription),
                                (select min(ends_at) from credential)));

-- name: read_stage_facts
-- A row for each job and each of its stage tasks.
select position, last_own_index, held, waiting, ready, running, done, failed, cancelled, stage.*
from unnest($1::bigint[]) with ordinality as wanted (id, position)
cross join lateral (select * from job where id = wanted.id offset 0) as job
left join lateral (
    select index, task.*
    from unnest(array[0, last_own_index + 1, last_own_index + 2]) as staging (index),
         lateral (select state, attempts
                  from (select * from task_span where job_id = job.id and last_index >= index
                        order by last_index limit 1) as span
                  where first_index <= index
                  union all
                  select case when started_at is null then 'ready' else 'running' end::task_state, attempt
                  from claim where job_id = job.id and task_index = index
                  offset 0) as task
    where last_own_index is not null offset 0) as stage on true
order by position;

-- name: find_faulty_task
-- The first task that did not succeed. The program's own exit status is no fault.
select first_index
from unnest(array['failed', 'cancelled']::task_state[]) with ordinality as wanted (state, rank),
     lateral (select first_index from span_by_state
              where job_id = $1 and state = wanted.state
                and (reason <> 'exit' or first_index not between 1 and $2)
              order by last_index limit 1) as span
order by rank limit 1;

-- name: read_stage_error
select data, stored_path, stored_size from output_chunk
where job_id = $1 and task_index = $2 and attempt = $3 and output_number = 2 and byte_offset = 0;
