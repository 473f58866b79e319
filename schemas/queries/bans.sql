-- Bans (libhtcgrid/store/bans.hpp).

-- name: put_ban
insert into ban (key, name, reason, admin) values ($1, $2, $3, $4)
on conflict (key) do update set reason = coalesce(nullif($3, ''), ban.reason);

-- name: remove_ban
delete from ban where key = $1 returning key;

-- name: read_bans
select name, reason, admin, at from ban order by at;

-- name: find_ban
select name, reason from ban where key = $1;

-- name: list_unfinished_jobs_with_subjects
select subject, job_id, owner from job_record where ended_at = 'infinity' and subject <> '' order by job_id;
