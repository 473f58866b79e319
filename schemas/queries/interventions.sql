-- Actions on a job by somebody other than its owner (libhtcgrid/store/interventions.hpp).

-- name: note_intervention
update job set intervention = $2, notice = $3 where id = $1;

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
