-- How busy the gateway has been (server/store/history.hpp).

-- name: add_load_sample
-- Adds a sample unless the last one is younger than $1, and deletes those that ended more than $2 ago.
with last as materialized (
    select * from (select * from load_sample order by began_at desc limit 1) as newest
    where ended_at < now() - $1::bigint * interval '1 microsecond'),
fresh as materialized (
    select last.ended_at as began_at, next.*
    from last, load_since(last.ended_at, live_busy_seconds, live_tasks) as next),
added as (
    insert into load_sample
    select began_at, now(), slot_seconds, busy_seconds, tasks, live_busy_seconds, live_tasks from fresh
    on conflict do nothing),
dropped as (
    delete from load_sample
    where began_at < (select max(began_at) from load_sample
                      where began_at <= now() - $2::bigint * interval '1 microsecond'))
select is_busy from fresh;

-- name: read_load_samples
-- Returns the samples of the last $1 microseconds, and one more that ends now.
select began_at, ended_at, least(1e6 * slot_seconds, 9e18)::bigint, least(1e6 * busy_seconds, 9e18)::bigint, tasks
from (select began_at, ended_at, slot_seconds, busy_seconds, tasks from load_sample
      where began_at >= coalesce((select max(began_at) from load_sample
                                  where began_at <= now() - $1::bigint * interval '1 microsecond'), '-infinity')
      union all
      select last.ended_at, now(), next.slot_seconds, next.busy_seconds, next.tasks
      from (select * from load_sample order by began_at desc limit 1) as last,
           load_since(last.ended_at, live_busy_seconds, live_tasks) as next) as samples
order by began_at;
