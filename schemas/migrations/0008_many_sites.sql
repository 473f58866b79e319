-- The choice among sites, and allocations that start together.

alter table site add architecture text;  -- as its front end has told it

alter table job
    add is_race boolean not null default false,  -- it queues at all its sites at once
    add program text not null default '';        -- under which its run times are remembered

-- queue.site may now name several sites, in order and with commas between.

alter table partition add begin_at timestamptz, add reservation text;

alter table launcher add contact text;  -- of a job's own allocation: HOST:PORT, where its peers can reach it

-- How long a program's tasks have taken at a site, lately. It outlives purged jobs.
create table pace (
    program text not null,
    owner   text not null,
    site    text not null references site,
    mean_us bigint not null,
    at      timestamptz not null,  -- the end of the last job that counts
    primary key (program, owner, site)
);

-- Tasks that start together or not at all (libhtcgrid/model/gang.hpp). Each has a queue and an allocation of its own.
create type gang_state as enum ('gathering', 'started', 'ended');

create table gang (
    id              bigint generated always as identity primary key,
    state           gang_state not null default 'gathering',
    timeout_us      bigint not null,
    tries           integer not null,
    begin_at        timestamptz,
    gathering_since timestamptz,  -- null while no member could run
    note            text          -- why it was given up
);
create index gang_live on gang (id) where state <> 'ended';

create table gang_member (
    queue_id    bigint primary key,
    gang_id     bigint not null,
    job_id      bigint not null,
    task_index  integer not null,
    name        text not null,
    processes   integer not null,
    reservation text
);
create index on gang_member (gang_id);
create index on gang_member (job_id);
