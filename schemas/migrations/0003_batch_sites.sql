-- Batch schedulers, allocations of a job's own, accounting, and services in several copies.

-- Sites and partitions -----------------------------------------------------------------------------

alter table site
    add definition    text,  -- a SiteDefinition in JSON; only a batch site has one
    add max_nodes     integer,
    add is_from_file  boolean not null default false,
    add is_checked    boolean not null default true,  -- its scheduler has been asked about this definition
    add is_guessed    boolean not null default false,  -- it would not say how many cores a node has
    add is_removed    boolean not null default false,
    add problem       text,
    add spent_core_ms bigint not null default 0;  -- by its partitions that have ended

alter table partition
    add queue_id      bigint not null default 0,  -- with job_id, if it is for one job alone
    add job_id        bigint,
    add is_reserved   boolean not null default false,  -- for tasks that name its site
    add time_limit_us bigint,
    add tag           text unique,  -- its name at a batch scheduler; the rest is also only for those
    add nodes         integer,
    add cores         integer,  -- of each node
    add directory     bytea,
    add submitted_at  timestamptz,  -- set before the scheduler is asked, and only once
    add started_at    timestamptz,
    add reason        text,  -- the scheduler's, for keeping it waiting
    add has_failed    boolean not null default false;
create index on partition (started_at);
create index on partition (ended_at);

alter table launcher add ends_at timestamptz, add quarantined_until timestamptz;
create index on launcher (quarantined_until) where quarantined_until is not null;

-- '' for a shared one.
create function owner_of_launcher(wanted bigint) returns text language sql stable
    return (select coalesce(owner, '') from partition where id = (select partition_id from launcher where id = wanted));

-- A group's partitions at a site fail. Those that were ordered together count once.
create table setback (
    site         text not null references site,
    owner        text not null,  -- '' for any, like project
    project      text not null,
    queue_id     bigint not null,
    in_a_row     integer not null,
    at           timestamptz not null default now(),
    partition_id bigint not null references partition,
    primary key (site, owner, project, queue_id)
);

-- Jobs ---------------------------------------------------------------------------------------------

create type placement as enum ('packed', 'own', 'trial');

-- A job that is not packed with others has a queue to itself.
alter table queue
    add nodes integer not null default 1 check (nodes > 0),
    add placement placement not null default 'packed',
    drop constraint queue_owner_project_site_mode_cpus_memory_gpus_time_limit_u_key;
create unique index on queue (owner, project, site, mode, cpus, memory, gpus, time_limit_us)
    where placement = 'packed';

create or replace function queue_of(job_id bigint) returns setof queue language sql stable
begin atomic
    select * from queue where id = (select queue_id from job where id = job_id) offset 0;
end;

-- Then only the moving of its files is left, for which its time limit need not fit.
create function has_only_stages_left(it job) returns boolean language sql stable
    return it.last_own_index is not null and not exists (
        select from span_by_state
        where job_id = it.id and state = any ('{held,waiting,ready}'::task_state[])
          and last_index between 1 and it.last_own_index);

-- Never less than the owner's unfinished tasks, which are counted only when this passes the limit.
create table task_tally (
    owner text primary key,
    tasks bigint not null
);

-- Accounting ---------------------------------------------------------------------------------------

-- It outlives purged jobs. A launcher's rows are written only under that launcher's lock.
create table usage (
    launcher_id  bigint not null,
    owner        text not null,
    project      text not null,
    tasks        bigint not null,  -- attempts that came to an end of their own
    core_seconds double precision not null,
    last_at      timestamptz not null,
    primary key (launcher_id, owner, project)
) with (fillfactor = 50);

create function cores_taken(needs queue, node_cores integer) returns bigint language sql immutable
    return case needs.mode when 'co' then node_cores::bigint * needs.nodes else needs.cpus end;

insert into usage
select launcher_id, owner, project,
       count(*) filter (where reason is null or reason not in ('launcher_lost', 'launcher_stopped')),
       coalesce(sum(extract(epoch from attempt.ended_at - started_at) * cores_taken(needs, cores)), 0),
       max(attempt.ended_at)
from attempt join launcher on launcher.id = launcher_id, queue_of(job_id) as needs
group by launcher_id, owner, project;

-- What an allocation has cost so far. Its end may have been noticed late.
create function core_seconds_charged(it partition) returns double precision language sql stable
    return case
        when it.tag is null then (
            select coalesce(sum(cores * extract(epoch from coalesce(ended_at, now()) - joined_at)), 0)
            from launcher where partition_id = it.id)
        else coalesce(it.nodes::bigint * it.cores * extract(epoch from least(
            it.ended_at, now(), it.started_at + it.time_limit_us * interval '1 microsecond',
            (select max(coalesce(ended_at, now())) from launcher where partition_id = it.id)) - it.started_at), 0)
    end;

-- A setback is over once a later partition of its group has finished a task or outlived its youth
-- (libhtcgrid/model/partition.hpp).
create view open_setback as
    select * from setback
    where at > now() - interval '1 day' and not exists (
        select from partition as later
        where later.started_at > setback.at and later.site = setback.site and not later.has_failed
          and coalesce(later.owner, '') = setback.owner and coalesce(later.project, '') = setback.project
          and setback.queue_id in (0, later.queue_id)
          and exists (select from launcher
                      where partition_id = later.id
                        and (later.tag is null
                             or -microseconds_until(later.started_at) > least(60000000, later.time_limit_us / 2)
                             or exists (select from usage where launcher_id = launcher.id and tasks > 0))));

-- Services -----------------------------------------------------------------------------------------

create table leader (
    role       text primary key,
    holder     text not null,
    term       bigint not null,  -- rises with each new holder
    expires_at timestamptz not null
);
