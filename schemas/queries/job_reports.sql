-- Reports of jobs (libhtcgrid/store/job_reports.hpp).

-- name: put_job_report
-- The lock keeps a concurrent purge of the job from missing this row.
insert into job_report select id, $2 from job where id = $1 for key share
on conflict (job_id) do update set report = excluded.report;

-- name: read_job_report
select report from job_report where job_id = $1;

-- name: put_job_progress
update job set progress_unit = $2, progress_done = $3, progress_total = $4, progress_failed = $5, progress_pace_us = $6
where id = $1;

-- name: make_part_of_job
update job set part_of = $1 where id = $2 and id < $1 and owner = $3 and part_of is distinct from $1;
