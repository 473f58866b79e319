-- Expiry spares output that nobody has fetched.

-- Long output that has been read to its end. What was stored before this migration counts as unread.
alter table output_overflow add delivered boolean not null default false;

-- keep_jobs counts from kept_from, if that is later than the job's end. It is infinity while the job is spared, so
-- that expiry does not come upon it again until some of its output is fetched.
alter table job add kept_from timestamptz;
create index job_expiring on job (greatest(ended_at, kept_from)) where ended_at is not null and parent_job is null;

-- Its unfinished tasks were cancelled because its owner was taken out of the group htcgrid-users.
alter table job add is_evicted boolean not null default false;
