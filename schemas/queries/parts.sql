-- Nodes that unfold into jobs (libhtcgrid/store/parts.hpp), and final nodes.

-- name: await_part
-- With no attempt $3 it is a pause of $4 seconds, after which the node is told the result $5, if any.
with edge as (
    insert into dependency (parent_job, parent_index, child_job, child_index, gate)
    values ($1, -3, $1, $2, 'closed') on conflict do nothing)
insert into part (job_id, task_index, attempt, due_at, is_spent, result)
values ($1, $2, $3, now() + $4::integer * interval '1 second', $5::integer is null, $5)
on conflict (job_id, task_index) do update
    set attempt = $3, due_at = excluded.due_at, is_spent = excluded.is_spent, result = $5, problem = null;

-- name: find_next_due_part
select job_id, task_index, (select owner from job where id = job_id), microseconds_until(due_at)
from part where due_at is not null order by due_at limit 1;

-- name: read_due_part
select attempt, part_job from part where job_id = $1 and task_index = $2 and due_at <= now();

-- name: read_plan
-- Sealing has added 28 bytes to each chunk.
select data
from (select data, sum(octet_length(data) - 28) over (order by byte_offset) as bytes from output_chunk
      where job_id = $1 and task_index = $2 and attempt = $3 and part = 3 order by byte_offset) as chunks
where bytes <= $4;

-- name: measure_depth
with recursive above (id) as (
    select $1::bigint
    union all
    select (select parent_job from job where job.id = above.id) from above where id is not null)
select count(id) from above;

-- name: read_last_parts
select task_index, part_job from part where job_id = $1 and part_job is not null;

-- name: inherit_last_parts
insert into part (job_id, task_index, part_job, is_spent)
select $1, *, true from unnest($2::integer[], $3::bigint[]);

-- name: start_part
update part set due_at = null, is_spent = false, part_job = $3 where job_id = $1 and task_index = $2;

-- name: end_part
-- $3 is the job that has ended. Without one, what was due is over: a pause, or a plan with the problem $5.
with ended as (
    update part set due_at = null, result = case when attempt is null then result else $4 end, problem = $5,
                    is_spent = is_spent and (attempt is null or $3::bigint is not null)
    where job_id = $1 and task_index = $2
      and case when $3::bigint is null then due_at is not null else part_job = $3 and due_at is null and attempt is not null and result is null end
    returning task_index, attempt)
delete from dependency
where parent_job = $1 and parent_index = -3 and child_job = $1 and child_index = (select task_index from ended)
returning (select attempt is not null from ended);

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
where not is_spent and result is not null;

-- name: find_part
select case when due_at is null and problem is null then part_job end, attempt is null
from part where job_id = $1 and task_index = $2;

-- name: list_parts
select id from job where parent_job = $1 and parent_index between $2 and $3 and (ended_at is null or $4);

-- name: set_final_gate
update dependency set gate = $2 where parent_job = $1 and parent_index = -2;
