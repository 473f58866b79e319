-- Workflows: jobs whose tasks are nodes, each with a program and needs of its own.

alter table job
    add has_steps    boolean not null default false,
    add has_lanes    boolean not null default false,
    add has_parts    boolean not null default false,
    add parked       integer not null default 0,  -- nodes whose parts are running; they count towards max_running
    add final_index  integer,
    add result       integer,  -- set by an abort or by the final node, and then it decides the job's state
    add parent_job   bigint,   -- with parent_index, the node that it is a part of
    add parent_index integer,
    drop runnable;
alter table job
    add runnable boolean not null generated always as
        (not has_lanes and ready + running > claimed and claimed + parked < coalesce(max_running, 2147483647)) stored;
create index job_runnable on job (queue_id, priority desc, turn) where runnable;
create index job_by_parent on job (parent_job) where parent_job is not null;

-- A farm's shards lie here, and the default takes longer than most programs that read them.
alter table task_detail alter detail set compression lz4;

-- A farm fills and empties these faster than a vacuum at its usual pace frees the room.
alter table task_detail set (autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_cost_delay = 0);
alter table output_chunk set (autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_cost_delay = 0);
alter table file_piece set (autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_cost_delay = 0);

-- Where a job's tasks differ in their needs, each run of like tasks stands in line in place of the job.
-- Whoever changes a lane has locked its job.
create table lane (
    job_id      bigint not null,
    first_index integer not null,
    last_index  integer not null,
    queue_id    bigint not null,
    priority    integer not null,
    max_running integer check (max_running > 0),
    turn        bigint not null default nextval('job_turn'),
    live        integer not null default 0,  -- ready or running
    claimed     integer not null default 0,
    parked      integer not null default 0,
    runs        bigint not null default 0,
    run_us      bigint not null default 0,
    runnable    boolean not null generated always as
                (live > claimed and claimed + parked < coalesce(max_running, 2147483647)) stored,
    primary key (job_id, last_index),
    check (claimed between 0 and live)
) with (autovacuum_vacuum_scale_factor = 0.02);
create index lane_runnable on lane (queue_id, priority desc, turn) where runnable;

-- A node that has unfolded into a job (libhtcgrid/store/parts.hpp), or whose script is deferred. It waits behind
-- an edge from index -3, as a final node waits for all others behind one from -2.
create table part (
    job_id     bigint not null,
    task_index integer not null,
    attempt    integer,           -- whose output is the plan; null for a deferred script
    due_at     timestamptz,       -- for submitting the plan, or for going on; null once that is done
    is_spent   boolean not null,  -- the node is to start from its beginning, and is not told the result
    part_job   bigint,
    result     integer,
    problem    text,              -- why the plan was refused
    primary key (job_id, task_index)
);
create index part_due on part (due_at) where due_at is not null;

create function queue_of_task(its_job bigint, task integer) returns setof queue language sql stable
begin atomic
    select * from queue
    where id = coalesce((select queue_id from lane where job_id = its_job and last_index >= task
                         order by last_index limit 1),
                        (select queue_id from job where id = its_job))
    offset 0;
end;
