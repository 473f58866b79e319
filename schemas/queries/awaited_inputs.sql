-- Jobs that are submitted before their input files (libhtcgrid/store/awaited_inputs.hpp).

-- name: set_awaited
update job set awaited = $2 where id = $1;

-- name: read_awaited
select awaited from job where id = $1 and awaited is not null;

-- name: end_awaiting
-- The hold was not the owner's, so an administrator's release must lift it.
with described as (update task_detail set spec = $2, is_sealed = true where job_id = $1 and task_index = 1)
update job set awaited = null, held_by_owner = '{}' where id = $1;
