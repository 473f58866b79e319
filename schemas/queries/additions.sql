-- Tasks that are added to a job after its submission (libhtcgrid/store/additions.hpp).

-- name: find_addition_by_key
-- The lock is a write, so our answer waits for a synchronous standby even if the addition's own commit did not.
select first_index, last_index, fingerprint, sources from addition where key = $2 and job_id + 0 = $1 for key share;

-- name: repeat_addition
-- Gives to the attempt $5 of task $4 the first addition of the same work that only earlier attempts have made.
update addition set key = $2, adder_attempt = $5
where ctid = (select ctid from addition
              where adder_index = $4 and fingerprint = $3 and job_id + 1 = $1::bigint + 1 and adder_attempt < $5
              order by first_index limit 1)
returning first_index, last_index;

-- name: read_adder_claim
select pending_action from claim where job_id = $1 and task_index = $2 and attempt = $3;

-- name: find_owner_of_claim
select owner, (select host from launcher where id = $4)
from (select * from claim where job_id = $1 and task_index = $2 offset 0) as held, queue_by_id(queue_id)
where attempt = $3 and launcher_id = $4;

-- name: read_highest_index
select greatest((select max(last_index) from task_span where job_id = $1),
                (select max(task_index) from claim where job_id = $1));

-- name: find_tasks_by_name
select wanted.name, task_index
from unnest($2::bytea[]) as wanted (name),
     lateral (select task_index from task_detail
              where md5(name) = md5(wanted.name) and job_id + 0 = $1 and name = wanted.name and spec is not null
              offset 0) as found;

-- name: read_throttles
select name, number, max_running from throttle where job_id = $1;

-- name: read_job_gate
select gate from gate_of_task($1, -1);

-- name: add_addition
with marked as (
    update job set has_additions = true, has_details = $10, has_task_groups = $11, has_retries = $12,
                   is_workflow = is_workflow or $13, has_parameters = has_parameters or $14
    where id = $1)
insert into addition values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $15);
