-- Reports of campaigns (libhtcgrid/store/campaigns.hpp).

-- name: put_campaign
-- The lock keeps a concurrent purge of the job from missing this row.
insert into campaign select id, $2 from job where id = $1 for key share
on conflict (job_id) do update set report = excluded.report;

-- name: read_campaign
select report from campaign where job_id = $1;
