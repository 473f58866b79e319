-- Ending the work of a user who is no longer admitted (controller/revoked_user_cleanup.hpp).

-- name: list_active_users
-- Lists the users with an unfinished job, a live partition, or a partition that ended within $1 and may still
-- be queued at its scheduler. The recursion reads one job of each owner.
with recursive owners (owner) as (
    (select owner from job where ended_at is null order by owner limit 1)
    union all
    select (select job.owner from job where ended_at is null and job.owner > owners.owner order by job.owner limit 1)
    from owners where owners.owner is not null)
select owner from owners where owner is not null
union
select owner from partition where ended_at is null and owner is not null
union
select owner from partition
where ended_at > now() - $1::bigint * interval '1 microsecond' and submitted_at is not null and started_at is null
  and owner is not null;

-- name: list_jobs_to_evict
select id from job where owner = $1 and ended_at is null order by id;

-- name: list_partitions_to_evict
select id, site, coalesce(tag, ''), true from partition where ended_at is null and owner = $1
union all
select id, site, tag, false from partition
where ended_at > now() - $2::bigint * interval '1 microsecond' and submitted_at is not null and started_at is null
  and owner = $1;

-- name: clear_submit_backoffs
delete from submit_backoff where owner = $1;
