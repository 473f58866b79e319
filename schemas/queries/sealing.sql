-- Sealing what schema 9 and before stored in clear (libhtcgrid/store/old_rows.hpp).

-- name: take_unsealed_jobs
with taken as (
    delete from unsealed_job
    where job_id = any (array(select job_id from unsealed_job order by job_id limit $1 for update))
    returning job_id)
select job_id, command, has_steps, has_one_task
from taken,
     lateral (select command from job_command where job_id = taken.job_id offset 0) as stored,
     lateral (select has_steps,
                     coalesce(last_own_index, held + waiting + ready + running + done + failed + cancelled) = 1
                         as has_one_task
              from job where id = taken.job_id offset 0) as job;

-- name: has_unsealed_rows
select exists (select from unsealed_job) or exists (select from grid_job where description is not null);

-- name: replace_commands
update job_command set command = new.command
from unnest($1::bigint[], $2::bytea[]) as new (job, command),
     lateral (select ctid from job_command where job_id = job offset 0) as found
where job_command.ctid = found.ctid;

-- name: read_details_after
select task_index, detail from task_detail where job_id = $1 and task_index > $2 order by task_index limit $3;

-- name: replace_details
update task_detail set detail = new.detail
from unnest($2::integer[], $3::bytea[]) as new (index, detail),
     lateral (select ctid from task_detail where job_id = $1 and task_index = index offset 0) as found
where task_detail.ctid = found.ctid;

-- name: read_child_spec_chunks
select index, attempt, byte_offset, data
from unnest($2::integer[]) as wanted (index),
     lateral (select attempt, byte_offset, data from output_chunk
              where job_id = $1 and task_index = index and output_number = 3 offset 0) as found;

-- name: replace_child_spec_chunk
update output_chunk set data = $5
where job_id = $1 and task_index = $2 and attempt = $3 and output_number = 3 and byte_offset = $4;

-- name: lock_unsealed_descriptions
select id, description from grid_job where description is not null order by id limit $1 for no key update;

-- name: replace_description
update grid_job set description = null, sealed_description = $2 where id = $1;
