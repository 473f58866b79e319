-- name: add_subscription
insert into subscription (key, grid_job_id, url, peer, context, reached, ends_at, wanted)
select $1, $2, $3, $4, $5, $6, from_microseconds($7), $9
where (select count(*) from subscription where grid_job_id = $2) < $8
returning id;

-- name: find_subscription
select id, grid_job_id, url, context, ends_at
from (select * from subscription where key = $1 offset 0) as found where coalesce(ends_at > now(), true);

-- name: find_same_subscription
select key from subscription where grid_job_id = $1 and url = $2 and context = $3 limit 1;

-- name: end_subscription_at
update subscription set ends_at = from_microseconds($2) where id = $1;

-- name: remove_subscription
delete from subscription where id = $1;

-- name: unsubscribe
delete from subscription where grid_job_id = $1 and url = $2 returning id;

-- name: pause_subscription
update subscription set is_paused = $2 where id = $1;

-- name: has_open_subscriptions
select exists (select from subscription where not is_finished);

-- name: find_watched_grid_jobs
-- Returns the grid jobs of the jobs $1, and their parents, if they have an unfinished subscription.
select distinct watched.id
from unnest($1::bigint[]) as changed (job),
     lateral (select id, parent_id from grid_job where job_id = job offset 0) as found,
     lateral (values (found.id), (found.parent_id)) as watched (id)
where (select bool_or(not is_finished) from subscription where grid_job_id = watched.id);

-- name: queue_milestones
update subscription
set unsent = unsent | (latest.milestones >> (reached + 1) << (reached + 1) & wanted),
    due_at = case when unsent = 0 then now() else due_at end,
    reached = latest.newest, is_finished = latest.is_final
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as milestones, unnest($3::integer[]) as newest,
             unnest($4::boolean[]) as is_final) as latest,
     lateral (select id from subscription where grid_job_id = latest.job offset 0) as found
where subscription.id = found.id and reached < latest.newest and is_finished is not true;

-- name: read_due_callbacks
-- Hops along the index from each peer to the next, so that one peer's backlog does not hide another's. The
-- callback of a job's end, which is all that lies outside the mask $3, waits until its output has been forwarded.
with recursive hop (peer) as (
    (select peer from subscription where unsent <> 0 and not is_paused order by peer limit 1)
    union all
    select (select peer from subscription where unsent <> 0 and not is_paused and peer > hop.peer
            order by peer limit 1)
    from hop where hop.peer is not null)
select head.id, grid_job_id, url, hop.peer, context, unsent, failures, microseconds_until(due_at)
from hop, lateral (select * from subscription
                   where unsent <> 0 and not is_paused and peer = hop.peer and id <> all ($1::bigint[])
                     and (unsent & $3 <> 0
                          or not exists (select from forwarded_stream
                                         where grid_job_id = subscription.grid_job_id offset 0))
                   order by due_at limit $2) as head
order by failures, due_at;

-- name: record_callback_outcomes
update subscription
set unsent = unsent & ~settled.milestones, failures = settled.failures,
    is_finished = is_finished or settled.gives_up, due_at = now() + settled.pause * interval '1 microsecond'
from (select unnest($1::bigint[]) as id, unnest($2::integer[]) as milestones, unnest($3::integer[]) as failures,
             unnest($4::bigint[]) as pause, unnest($5::boolean[]) as gives_up) as settled
where subscription.id = settled.id;
