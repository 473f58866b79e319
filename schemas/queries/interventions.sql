-- Actions on a job by somebody other than its owner (libhtcgrid/store/interventions.hpp).

-- name: note_intervention
update job set intervention = $2, notice = $3 where id = $1;

-- name: is_held_by_administrator
select intervention is not distinct from 'hold' from job where id = $1;

-- name: note_owners_holds
update job
set held_by_owner = array(select unnest(array[first_index, last_index]) from task_span
                          where job_id + 0 = $1 and state = 'held' order by last_index + 0)
where id = $1;

-- name: read_owners_holds
select held_by_owner[place], held_by_owner[place + 1]
from job, generate_series(1, cardinality(held_by_owner), 2) as place where id = $1 order by place;

-- name: forget_intervention
update job set intervention = null, notice = null where id = $1 and intervention is not null;

-- name: find_intervention
-- A child job shares the intervention of its workflow. A hold comes first, since it is still in force.
with recursive above (id, parent_job, intervention, notice) as (
    select id, parent_job, intervention, notice from job where id = $1
    union all
    select found.* from above, lateral (select id, parent_job, intervention, notice from job
                                        where id = above.parent_job offset 0) as found)
select intervention, notice from above where intervention is not null order by intervention = 'hold' desc, id desc limit 1;
