-- Reports of jobs (libhtcgrid/store/job_reports.hpp).

-- name: put_job_report
-- The lock keeps a concurrent purge of the job from missing this row.
insert into job_report select id, $2 from job where id = $1 for key share
on conflict (job_id) do update set report = excluded.report;

-- name: read_job_report
select report from job_report where job_id = $1;
