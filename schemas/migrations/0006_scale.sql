-- Many claims, and jobs that expire.

-- What a task takes up is then summed without a look at its job.
alter table claim add queue_id bigint;
update claim set queue_id = (select id from queue_of_task(job_id, task_index));
alter table claim alter queue_id set not null;
drop function queue_of_task;

create function queue_at(wanted bigint) returns setof queue language sql stable
begin atomic
    select * from queue where id = wanted offset 0;
end;

-- What the parents of a task, and those of its job, allow. As a table it becomes part of its caller's plan,
-- where a plain function would be planned anew for each statement.
create function gate_at(job bigint, task integer) returns table (gate gate) language sql stable
begin atomic
    select greatest(
        'open'::gate,
        (select gate from dependency_by_child where child_job = job and child_index = -1
         order by gate desc limit 1),
        (select gate from dependency_by_child where child_job = job and child_index = task
         order by gate desc limit 1));
end;
drop function gate_of;

-- A start then finds room on its page, and touches no index.
alter table claim set (fillfactor = 45);

create index job_ended on job (ended_at) where ended_at is not null;

-- A large job that is gone, and whose tasks' rows are being deleted a few at a time.
create table purged_job (job_id bigint primary key);

-- At its usual pace a vacuum falls behind the rows that dispatch and expiry delete.
alter table claim set (autovacuum_vacuum_cost_delay = 0);
alter table task_span set (autovacuum_vacuum_cost_delay = 0);
alter table attempt set (autovacuum_vacuum_cost_delay = 0);
alter table event set (autovacuum_vacuum_cost_delay = 0);
alter table job set (autovacuum_vacuum_cost_delay = 0);
