-- Accounting (libhtcgrid/store/accounting.hpp). The query add_attempts keeps the sums.

-- name: end_job_records
update job_record set ended_at = clock_timestamp(), state = ended.state
from (select unnest($1::bigint[]) as job, unnest($2::task_state[]) as state) as ended,
     lateral (select ctid from job_record where job_id = job and number = 0 offset 0) as found
where job_record.ctid = found.ctid;

-- name: restart_job_records
-- The record that has ended may have been billed already, so it stays as it is, under a new number.
with kept as (
    insert into job_record
    select job_id, (select max(number) + 1 from job_record where job_id = ended.job_id), owner, user_group, project,
           subject, name, cores, submitted_at, started_at, ended_at, state, tasks, core_seconds, cpu_seconds, peak_memory
    from job_record as ended where job_id = any ($1::bigint[]) and number = 0)
update job_record
set started_at = null, ended_at = 'infinity', state = null, tasks = 0, core_seconds = 0, cpu_seconds = 0, peak_memory = 0
where job_id = any ($1::bigint[]) and number = 0;

-- name: read_job_records
-- The records after the position $1 to $3, where a null time stands for the jobs that have not ended. Running tasks
-- count up to now, as they do in read_usage.
select job_id, number, owner, user_group, project, subject, name, cores, submitted_at,
       least(record.started_at, running.started_at), nullif(ended_at, 'infinity'), state, tasks,
       (1000 * (core_seconds + running.seconds))::bigint, (1000 * cpu_seconds)::bigint, peak_memory
from (select * from job_record
      where (ended_at, job_id, number) > (coalesce(from_microseconds($1), 'infinity'), $2::bigint, $3::integer)
        and ($4::bigint is null or ended_at < from_microseconds($4)) and ($5::text is null or owner = $5)
      order by ended_at, job_id, number limit $6) as record,
     lateral (select min(started_at) as started_at,
                     coalesce(sum(extract(epoch from now() - started_at)
                                  * cores_taken(needs, (select cores from launcher where id = launcher_id))), 0) as seconds
              from claim, queue_by_id(claim.queue_id) as needs
              where record.state is null and claim.job_id = record.job_id and started_at is not null) as running
order by ended_at, job_id, number;
