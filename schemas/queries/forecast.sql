-- Past queue waits and run times at sites, for predictions (libhtcgrid/model/forecast.hpp).

-- name: read_waits
-- Reads the latest partitions of a site: those that started, those that still wait, and those that never
-- started.
select nodes, time_limit_us, microseconds_until(until) - microseconds_until(submitted_at), -microseconds_until(until),
       started_at is not null
from (select *, coalesce(started_at, ended_at, now()) as until from partition
      where site = $1 order by id desc limit $2) as latest
where handle is not null and submitted_at is not null and (started_at is not null or not has_failed)
  and begin_at is null and scheduler_options = '';

-- name: read_run_time_estimates
select program, owner, site, mean_us from run_time_estimate where program = any ($1::text[]);

-- name: record_run_time_estimates
-- Covers the jobs that have ended since $1, or else since the last record. Returns the latest end that it
-- covered.
with ended as (
    select id, owner, program, last_own_index, ended_at from job
    where ended_at > coalesce(from_microseconds($1), (select max(at) from run_time_estimate),
                              now() - interval '1 hour')
    order by ended_at limit 200),
recorded as (
    insert into run_time_estimate
    select program, ended.owner, place.site, avg(extract(epoch from tried.ended_at - started_at)) * 1000000,
           max(ended.ended_at)
    from ended,
         lateral (select task_index as index, launcher_id, started_at, ended_at, reason from attempt
                  where job_id = ended.id order by task_index desc, number desc limit 100) as tried,
         lateral (select site from partition
                  where id = (select partition_id from launcher where id = launcher_id) and tag is not null) as place
    where program <> '' and reason is null and started_at is not null
      and (last_own_index is null or index between 1 and last_own_index)
    group by program, ended.owner, place.site
    on conflict (program, owner, site) do update
        set mean_us = (2 * run_time_estimate.mean_us + excluded.mean_us) / 3, at = excluded.at)
select max(ended_at) from ended;
