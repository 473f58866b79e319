-- Child jobs (libhtcgrid/store/child_jobs.hpp), and final tasks.

-- name: await_child_job
-- With no attempt $3 this is a pause of $4 seconds, after which the node is given the result $5, if any.
with edge as (
    insert into dependency (parent_job, parent_index, child_job, child_index, gate)
    values ($1, -3, $1, $2, 'closed') on conflict do nothing)
insert into child_job (job_id, task_index, attempt, due_at, is_consumed, result)
values ($1, $2, $3, now() + $4::integer * interval '1 second', $5::integer is null, $5)
on conflict (job_id, task_index) do update
    set attempt = $3, due_at = excluded.due_at, is_consumed = excluded.is_consumed, result = $5, problem = null;

-- name: find_next_due_child_job
select job_id, task_index, (select owner from job where id = job_id), microseconds_until(due_at)
from child_job where due_at is not null order by due_at limit 1;

-- name: read_due_child_job
select attempt, submitted_job from child_job where job_id = $1 and task_index = $2 and due_at <= now();

-- name: read_child_spec
-- Sealing has added 28 bytes to each chunk.
select data
from (select data, sum(octet_length(data) - 28) over (order by byte_offset) as bytes from output_chunk
      where job_id = $1 and task_index = $2 and attempt = $3 and output_number = 3 order by byte_offset) as chunks
where bytes <= $4;

-- name: measure_depth
with recursive above (id) as (
    select $1::bigint
    union all
    select (select parent_job from job where job.id = above.id) from above where id is not null)
select count(id) from above;

-- name: read_last_child_jobs
select task_index, submitted_job from child_job where job_id = $1 and submitted_job is not null;

-- name: inherit_last_child_jobs
insert into child_job (job_id, task_index, submitted_job, is_consumed)
select $1, unnest($2::integer[]), unnest($3::bigint[]), true;

-- name: postpone_child_job
update child_job set due_at = now() + $3::bigint * interval '1 microsecond', problem = $4
where job_id = $1 and task_index = $2 and due_at is not null;

-- name: start_child_job
update child_job set due_at = null, is_consumed = false, submitted_job = $3, problem = null
where job_id = $1 and task_index = $2;

-- name: end_child_job
-- $3 is the child job that has ended. If it is null, a pause is over or the child job was refused with the
-- problem $5.
with ended as (
    update child_job set due_at = null, result = case when attempt is null then result else $4 end, problem = $5,
                    is_consumed = is_consumed and (attempt is null or $3::bigint is not null)
    where job_id = $1 and task_index = $2
      and case when $3::bigint is null then due_at is not null
          else submitted_job = $3 and due_at is null and attempt is not null and result is null end
    returning task_index, attempt)
delete from dependency
where parent_job = $1 and parent_index = -3 and child_job = $1 and child_index = (select task_index from ended)
returning (select attempt is not null from ended);

-- name: consume_child_job
update child_job set is_consumed = true where job_id = $1 and task_index = $2;

-- name: consume_child_jobs_of_cancelled_tasks
update child_job set is_consumed = true
where job_id = $1
  and (select state = 'cancelled' and first_index <= task_index from task_span
       where job_id = $1 and last_index >= task_index order by last_index limit 1);

-- name: read_child_job_results
select position, result, coalesce(submitted_job, 0), coalesce(problem, '')
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as index,
             generate_subscripts($1, 1) as position) as wanted,
     lateral (select * from child_job where job_id = job and task_index = index offset 0) as found
where not is_consumed and result is not null;

-- name: find_child_job
select case when due_at is null and problem is null then submitted_job end, attempt is null,
       case when due_at is not null then problem end
from child_job where job_id = $1 and task_index = $2;

-- name: list_child_jobs
select id from job where parent_job = $1 and parent_index between $2 and $3 and (ended_at is null or $4);

-- name: set_final_gate
update dependency set gate = $2 where parent_job = $1 and parent_index = -2;

-- name: is_race
select is_race from job where id = $1;

-- name: await_retried_child_job
insert into dependency (parent_job, parent_index, child_job, child_index, gate)
values ($1, -3, $1, $2, 'closed') on conflict do nothing;

-- name: forget_child_job_result
-- The attempt is null if a deferred script has paused since. Only a due child job needs the right one.
update child_job set is_consumed = false, result = null, problem = null, due_at = null, attempt = coalesce(attempt, 0)
where job_id = $1 and task_index = $2;
