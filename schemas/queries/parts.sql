-- Nodes that unfold into jobs (libhtcgrid/store/parts.hpp), and final nodes.

-- name: await_part
with edge as (
    insert into dependency (parent_job, parent_index, child_job, child_index, gate)
    values ($1, -3, $1, $2, 'closed') on conflict do nothing)
insert into part (job_id, task_index, attempt, is_due, is_spent) values ($1, $2, $3, true, false)
on conflict (job_id, task_index) do update set attempt = $3, is_due = true, is_spent = false, problem = null;

-- name: list_due_parts
select job_id, task_index, (select owner from job where id = job_id) from part where is_due order by job_id + 0 limit 100;

-- name: read_due_part
select attempt, part_job, fingerprint, result from part where job_id = $1 and task_index = $2 and is_due;

-- name: read_plan
select data from output_chunk where job_id = $1 and task_index = $2 and attempt = $3 and part = 3 and byte_offset < $4
order by byte_offset;

-- name: measure_depth
with recursive above (id) as (
    select $1::bigint
    union all
    select (select parent_job from job where job.id = above.id) from above where id is not null)
select count(id) from above;

-- name: start_part
update part set is_due = false, is_spent = false, part_job = $3, fingerprint = $4, result = null
where job_id = $1 and task_index = $2;

-- name: end_part
-- $3 is the job that has ended, or null if there is to be none. No row comes back if the node waits for another.
with ended as (
    update part set is_due = false, part_job = $3, result = $4, problem = $5
    where job_id = $1 and task_index = $2
      and case when $3::bigint is null then is_due else part_job = $3 and not is_due and result is null end
    returning task_index)
delete from dependency
where parent_job = $1 and parent_index = -3 and child_job = $1 and child_index = (select task_index from ended)
returning child_index;

-- name: spend_part
update part set is_spent = true where job_id = $1 and task_index = $2;

-- name: spend_parts_of_cancelled_tasks
update part set is_spent = true
where job_id = $1
  and (select state = 'cancelled' and first_index <= task_index from task_span
       where job_id = $1 and last_index >= task_index order by last_index limit 1);

-- name: read_part_results
select position, result, coalesce(part_job, 0), coalesce(problem, '')
from unnest($1::bigint[], $2::integer[]) with ordinality as wanted (job, index, position),
     lateral (select * from part where job_id = job and task_index = index offset 0) as found
where not is_due and not is_spent and result is not null;

-- name: find_part
select part_job from part where job_id = $1 and task_index = $2 and not is_due and part_job is not null;

-- name: list_parts
select id from job where parent_job = $1 and parent_index between $2 and $3 and (ended_at is null or $4);

-- name: set_final_gate
update dependency set gate = $2 where parent_job = $1 and parent_index = -2;
