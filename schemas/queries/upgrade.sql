-- Converts what schema 9 and 10 stored (libhtcgrid/upgrade/).

-- name: has_old_rows
select exists (select from unconverted_job) or exists (select from grid_job where description is not null);

-- name: take_unconverted_jobs
with taken as (
    delete from unconverted_job
    where job_id = any (array(select job_id from unconverted_job order by job_id limit $1 for update))
    returning job_id)
select job_id, options, has_one_task, has_details, priority, site, retries
from taken,
     lateral (select options from job_spec where job_id = taken.job_id offset 0) as stored,
     lateral (select has_details, priority, queue_id,
                     coalesce(last_own_index, held + waiting + ready + running + done + failed + cancelled) = 1
                         as has_one_task
              from job where id = taken.job_id offset 0) as job,
     lateral (select site from queue where id = queue_id offset 0) as queue,
     lateral (select coalesce((select retries from task_span where job_id = taken.job_id order by last_index limit 1),
                              (select retries from claim where job_id = taken.job_id order by task_index limit 1),
                              0) as retries) as first_task;

-- name: replace_job_specs
update job_spec set options = new.options, secrets = new.secrets
from (select unnest($1::bigint[]) as job, unnest($2::bytea[]) as options, unnest($3::bytea[]) as secrets) as new,
     lateral (select ctid from job_spec where job_id = job offset 0) as found
where job_spec.ctid = found.ctid;

-- name: take_old_details
delete from task_detail
where ctid = any (array(select ctid from task_detail where job_id = $1 and task_index > $2
                        order by task_index limit $3))
returning task_index, spec, coalesce(version, '');

-- name: set_task_retries
-- A task of a workflow has a row of its own, unless it is done.
with wanted (index, retries) as (select unnest($2::integer[]), unnest($3::integer[])),
spans as (
    update task_span set retries = wanted.retries
    from wanted, lateral (select ctid from task_span where job_id = $1 and last_index = index offset 0) as found
    where task_span.ctid = found.ctid),
claims as (
    update claim set retries = wanted.retries
    from wanted, lateral (select ctid from claim where job_id = $1 and task_index = index offset 0) as found
    where claim.ctid = found.ctid)
update job set has_retries = true where id = $1 and exists (select from wanted where retries > 0);

-- name: take_old_child_specs
-- They are deleted even if they have been submitted, since schema 9 stored their variables in clear.
with taken as (
    delete from output_chunk
    where ctid = any (array(select found.ctid from unnest($2::integer[]) as wanted (index),
                            lateral (select ctid from output_chunk
                                     where job_id = $1 and task_index = index and output_number = 3 offset 0) as found))
    returning task_index, attempt, byte_offset, data)
select task_index, attempt, data from taken
where (select due_at is not null and child_job.attempt = taken.attempt from child_job
       where job_id = $1 and task_index = taken.task_index)
order by task_index, byte_offset;

-- name: add_child_spec
insert into output_chunk values ($1, $2, $3, 3, 0, $4);

-- name: lock_unsealed_descriptions
select id, description from grid_job where description is not null order by id limit $1 for no key update;

-- name: replace_description
update grid_job set description = null, sealed_description = $2 where id = $1;
