-- What the status page and `htcgrid list` need to show a job truly.

-- The job under which this one is listed, such as the campaign whose allocation it holds.
alter table job add part_of bigint;

-- A part that outlives its main job is listed by itself, since it may be holding an allocation or output.
create function main_job_of(part job) returns bigint
language sql stable
return (select id from job where id = part.part_of and (ended_at is null or part.ended_at is not null));

-- What a job that stands for more than its own tasks has reported (libhtcgrid/store/job_reports.hpp).
alter table job add progress_unit text, add progress_done double precision, add progress_total double precision,
                add progress_failed bigint, add progress_pace_us bigint;

-- The longest attempt. One that was lost does not count, since its end is not known.
alter table job_record add longest_us bigint;

update job_record
set longest_us = (select max(1000000 * extract(epoch from ended_at - started_at)) from attempt
                  where attempt.job_id = job_record.job_id and reason is distinct from 'launcher_lost')
where number = 0;

-- The tasks that are stored as waiting, and shown as running, because a child job does their work.
create function tasks_in_child_jobs(job bigint) returns table (index integer, attempts integer)
language sql stable
begin atomic
    select edge.child_index, span.attempts
    from (select child_index from dependency where parent_job = job and parent_index = -3 offset 0) as edge,
         lateral (select attempt from child_job where job_id = job and task_index = edge.child_index offset 0) as child,
         lateral (select state, attempts from task_span where job_id = job and last_index >= edge.child_index
                  order by last_index limit 1) as span
    where child.attempt is not null and span.state::text = 'waiting';
end;

-- What a user has typed into a form of the status page, and has not submitted (server/store/drafts.hpp).
create table draft (
    owner  text not null,
    form   text not null,
    sealed bytea not null,
    primary key (owner, form)
);

-- A relay is the process on a remote site's front end, and nothing else.
alter table relay rename to forwarded_stream;
