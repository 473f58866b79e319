-- Two rules hold throughout.
--   1. Whoever changes a job's tasks first locks the job's row. Launchers are locked before jobs.
--   2. A task is in exactly one of task_span and claim.
-- The tables that grow with tasks have no foreign keys: rule 1 keeps them whole at no cost a row.
--
-- Those tables can go from empty to huge in one transaction, so a plan must not rest on statistics.
-- Where one has two indexes on the same columns, the second is on "column + 0" and is reached through
-- a view. A query then has only one index that it can use.

create type task_state as enum ('held', 'waiting', 'ready', 'running', 'done', 'failed', 'cancelled');
create type end_reason as enum (
    'exit', 'signal', 'could_not_start', 'time_limit', 'out_of_memory', 'output',
    'launcher_lost', 'launcher_stopped', 'cancelled', 'dependency', 'failure_limit');
create type node_mode as enum ('vn', 'co');
create type wish as enum ('hold', 'cancel', 'failure_limit');
create type gate as enum ('open', 'closed', 'broken');
create type partition_state as enum ('submitting', 'queued', 'running', 'draining', 'ended');

-- Where tasks run ----------------------------------------------------------------------------------

create table site (
    name          text primary key,
    scheduler     text not null,
    cores         integer not null check (cores >= 0),  -- of one node, like memory and gpus
    memory        bigint not null check (memory >= 0),
    gpus          integer not null check (gpus >= 0),
    time_limit_us bigint check (time_limit_us > 0)
);

create table partition (
    id            bigint generated always as identity primary key,
    site          text not null references site,
    state         partition_state not null,
    secret_digest text not null,
    owner         text,  -- owner, project and mode are its group; null admits any
    project       text,
    mode          node_mode,
    handle        text,  -- the site's own name for it
    note          text,  -- why it ended
    created_at    timestamptz not null default now(),
    ends_at       timestamptz,
    ended_at      timestamptz,
    check ((state = 'ended') = (ended_at is not null))
);
create index partition_by_site on partition (site, id);
create index partition_live on partition (site) where ended_at is null;

create table launcher (
    id           bigint generated always as identity primary key,
    partition_id bigint not null references partition,
    token        bytea not null,
    session      integer not null,  -- counts its connections; only the newest may act
    host         text not null,
    pid          integer not null,
    cores        integer not null check (cores > 0),
    memory       bigint not null check (memory >= 0),
    gpus         integer not null check (gpus >= 0),
    joined_at    timestamptz not null default now(),
    expires_at   timestamptz not null,
    ended_at     timestamptz,
    unique (partition_id, token)
) with (fillfactor = 50);
create index launcher_live on launcher (partition_id) where ended_at is null;

-- Jobs ---------------------------------------------------------------------------------------------

-- Jobs with the same group and needs. A backlog that fits no free launcher is passed over in one step.
create table queue (
    id            bigint generated always as identity primary key,
    owner         text not null,
    project       text not null,
    site          text not null,  -- '' for any
    mode          node_mode not null,
    cpus          integer not null check (cpus > 0),
    memory        bigint not null check (memory >= 0),
    gpus          integer not null check (gpus >= 0),
    time_limit_us bigint not null check (time_limit_us >= 0),
    unique (owner, project, site, mode, cpus, memory, gpus, time_limit_us)
);

create sequence job_turn;

create table job (
    id           bigint generated always as identity primary key,
    owner        text not null,
    name         text not null,
    key          text,
    fingerprint  text not null,  -- tells a repeated submission from a reused key
    queue_id     bigint not null,
    priority     integer not null,
    turn         bigint not null default nextval('job_turn'),  -- renewed each time it is served
    retries      integer not null check (retries >= 0),
    max_losses   integer not null check (max_losses >= 0),
    max_failures integer check (max_failures > 0),
    max_running  integer check (max_running > 0),
    has_details  boolean not null,
    has_edges    boolean not null,  -- some of its tasks wait for others of its own
    has_children boolean not null,
    held         integer not null default 0,
    waiting      integer not null default 0,
    ready        integer not null default 0,
    running      integer not null default 0,
    done         integer not null default 0,
    failed       integer not null default 0,
    cancelled    integer not null default 0,
    claimed      integer not null default 0,  -- running, or ready and prefetched
    runnable     boolean not null generated always as
                 (ready + running > claimed and claimed < coalesce(max_running, 2147483647)) stored,
    runs         bigint not null default 0,  -- with run_us, the mean length of an attempt
    run_us       bigint not null default 0,
    version      bigint not null default 0,  -- grows with every change that a user can see
    submitted_at timestamptz not null default now(),
    started_at   timestamptz,
    ended_at     timestamptz,
    check (least(held, waiting, ready, running, done, failed, cancelled) >= 0),
    check (claimed between running and ready + running)
) with (autovacuum_vacuum_scale_factor = 0.02);
create unique index job_by_key on job (owner, key) where key is not null;
create index job_by_owner on job (owner, id);
create index job_unfinished on job (owner, id) where ended_at is null;
create index job_runnable on job (queue_id, priority desc, turn) where runnable;

create table job_command (
    job_id  bigint primary key,
    command bytea not null  -- a Command of launcher.proto
);

-- Tasks --------------------------------------------------------------------------------------------

-- Tasks first_index, first_index + step, ... last_index, alike in all else. An array starts as one row
-- and is split as its tasks part ways. The spans of a job never interleave.
create table task_span (
    job_id        bigint not null,
    first_index   integer not null,
    last_index    integer not null,
    step          integer not null,
    state         task_state not null,
    reason        end_reason,
    attempts      integer not null,
    failures      integer not null,
    losses        integer not null,
    interruptions integer not null,
    primary key (job_id, last_index),
    check (first_index between 0 and last_index and step > 0),
    check (state <> 'running'),
    check ((reason is not null) = (state in ('failed', 'cancelled')))
) with (autovacuum_vacuum_scale_factor = 0.02);
create index on task_span ((job_id + 0), state, (last_index + 0));
create view span_by_state as
    select ctid as place, job_id + 0 as job_id, first_index, last_index + 0 as last_index, step, state, reason,
           attempts
    from task_span;

create table task_detail (
    job_id     bigint not null,
    task_index integer not null,
    detail     bytea not null,  -- a TaskDetail of launcher.proto
    primary key (job_id, task_index)
);

-- A task in a launcher's hands. News that names another launcher or attempt finds no row, and is refused.
create table claim (
    job_id        bigint not null,
    task_index    integer not null,
    attempt       integer not null,
    launcher_id   bigint not null,
    failures      integer not null,
    losses        integer not null,
    interruptions integer not null,
    wish          wish,         -- what is to happen when the launcher lets go of it
    started_at    timestamptz,  -- null while it is only prefetched
    primary key (job_id, task_index)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000);
create index on claim (launcher_id);
create index on claim ((job_id + 0)) where wish is not null;
create view wished_claim as
    select job_id + 0 as job_id, task_index, attempt, launcher_id, wish from claim
    where wish is not null and (wish <> 'hold' or started_at is null);

create table attempt (
    job_id      bigint not null,
    task_index  integer not null,
    number      integer not null,
    launcher_id bigint not null,
    started_at  timestamptz,  -- null if its launcher was lost before it told of a start
    ended_at    timestamptz not null,
    reason      end_reason,   -- null for success
    exit_code   integer,
    signal      integer,
    cpu_us      bigint,
    peak_memory bigint,
    detail      text,
    primary key (job_id, task_index, number),
    check (started_at <= ended_at)
);

-- An index of -1 stands for the whole job. The gate opens when the parent is done, and is broken
-- while the parent is failed or cancelled.
create table dependency (
    parent_job   bigint not null,
    parent_index integer not null,
    child_job    bigint not null,
    child_index  integer not null,
    gate         gate not null,
    primary key (parent_job, parent_index, child_job, child_index)
);
create index on dependency ((child_job + 0), (child_index + 0), gate);
create view dependency_by_child as
    select ctid as place, parent_job, parent_index, child_job + 0 as child_job, child_index + 0 as child_index,
           gate
    from dependency;

-- Every change of state, of a span of tasks or (with no indices) of a job. Within a job, seq is the
-- order of commits. Across jobs it is not, so a reader of all jobs must go by transaction_id.
create table event (
    job_id         bigint not null,
    seq            bigint generated always as identity,
    transaction_id xid8 not null default pg_current_xact_id(),
    at             timestamptz not null default clock_timestamp(),
    first_index    integer,
    last_index     integer,
    step           integer,
    state          task_state not null,
    reason         end_reason,
    attempt        integer,
    primary key (job_id, seq)
);

-- Output and files ---------------------------------------------------------------------------------

-- Part 1 is standard output, 2 is standard error, and later parts are rows of output_file.
create table output_chunk (
    job_id      bigint not null,
    task_index  integer not null,
    attempt     integer not null,
    part        integer not null,
    byte_offset bigint not null,
    data        bytea compression lz4 not null,
    primary key (job_id, task_index, attempt, part, byte_offset)
);

create table output_overflow (
    job_id     bigint not null,
    task_index integer not null,
    attempt    integer not null,
    part       integer not null,
    host       text not null,
    path       bytea not null,
    size       bigint not null,
    dropped    bigint not null,
    primary key (job_id, task_index, attempt, part)
);

-- Only a task's newest result has rows here.
create table output_file (
    job_id     bigint not null,
    task_index integer not null,
    part       integer not null,
    attempt    integer not null,
    name       bytea not null,
    size       bigint not null,
    executable boolean not null,
    succeeded  boolean not null,  -- the attempt that made it
    delivered  boolean not null default false,
    primary key (job_id, task_index, part)
);

-- Input files, by SHA-256. Each owner has their own, so that a digest reveals nothing of another's.
create table file (
    id         bigint generated always as identity primary key,
    owner      text not null,
    digest     text not null,
    size       bigint not null check (size >= 0),
    complete   boolean not null default false,
    offered_at timestamptz not null default now(),
    unique (owner, digest)
);

create table file_piece (
    file_id     bigint not null references file on delete cascade,
    byte_offset bigint not null,
    data        bytea compression lz4 not null,
    primary key (file_id, byte_offset)
);

create table job_file (
    job_id  bigint not null,
    file_id bigint not null references file,
    primary key (file_id, job_id)
);
create index on job_file ((job_id + 0));
create view job_file_by_job as select ctid as place, job_id + 0 as job_id from job_file;

-- Helpers ------------------------------------------------------------------------------------------

create function from_microseconds(since_1970 bigint) returns timestamptz language sql stable
    return timestamptz 'epoch' + since_1970 * interval '1 microsecond';

create function microseconds_until(moment timestamptz) returns bigint language sql stable
    return (extract(epoch from moment - now()) * 1000000)::bigint;

-- What the parents of a task, and those of its job, allow.
create function gate_of(job bigint, task integer) returns gate language sql stable
    return greatest(
        'open'::gate,
        (select gate from dependency_by_child where child_job = job and child_index = -1
         order by gate desc limit 1),
        (select gate from dependency_by_child where child_job = job and child_index = task
         order by gate desc limit 1));

-- Where a task's claim lies, if that launcher has it for that attempt. "offset 0", here and in the
-- queries, keeps a lookup for each row from being turned into a scan of the table.
create function claim_of(launcher bigint, job bigint, task integer, number integer) returns table (place tid)
language sql stable
begin atomic
    select ctid
    from (select ctid, attempt, launcher_id from claim where job_id = job and task_index = task offset 0) as found
    where attempt = number and launcher_id = launcher;
end;

create function queue_of(job_id bigint) returns setof queue language sql stable
begin atomic
    select * from queue where id = (select queue_id from job where id = job_id) offset 0;
end;
