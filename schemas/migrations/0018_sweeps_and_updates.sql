-- Sweeps, changes to submitted tasks, and mail.

alter table job
    add has_parameters boolean not null default false,
    add has_revisions  boolean not null default false,
    add has_mail       boolean not null default false,
    add shown_group    integer;  -- The group whose revision `status` shows, after an update of the whole job.

-- Sweeps (libhtcgrid/model/sweep.hpp) ----------------------------------------------------------------

-- The tasks first_index to last_index are the combinations of some tables, each with its size and stride.
create table sweep (
    job_id      bigint not null,
    first_index integer not null,
    last_index  integer not null,
    names       bytea not null,  -- Like `cells` below, it has a NUL between its entries.
    sizes       integer[] not null,
    strides     integer[] not null,
    primary key (job_id, last_index)
);

-- The rows of a sweep's tables are numbered from its first_index. No table has more rows than the sweep has tasks,
-- so two sweeps of a job never use the same number.
create table parameter_row (
    job_id       bigint not null,
    row_index    integer not null,
    table_number integer not null,
    cells        bytea compression lz4 not null,
    primary key (job_id, row_index, table_number)
);

create function values_of_task(job bigint, task integer) returns table (names bytea, cells bytea)
language sql stable
begin atomic
    select names,
           (select string_agg((select cells from parameter_row
                               where job_id = job and table_number = number
                                 and row_index = first_index + (task - first_index) / strides[number] % sizes[number]),
                              '\x00'::bytea order by number)
            from generate_subscripts(sizes, 1) as number)
    from (select * from sweep where job_id = job and last_index >= task order by last_index limit 1) as found
    where first_index <= task;
end;

-- Revisions (libhtcgrid/model/revision.hpp) ----------------------------------------------------------

-- Tasks that are changed move to a group with this sealed revision. Its key is a digest of their former group and
-- the change, so that tasks which are changed alike share one group.
alter table task_group add revision bytea, add revision_key text;

-- The group that the task had for this attempt, if its job had groups then.
alter table attempt add group_number integer;

-- Mail -----------------------------------------------------------------------------------------------

create table job_mail (
    job_id  bigint primary key,
    address text not null,
    due_at  timestamptz,  -- It is set when the job ends, and cleared once sendmail has taken the message.
    tries   integer not null default 0
);
create index job_mail_due on job_mail (due_at) where due_at is not null;
