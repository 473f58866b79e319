-- Expiry spares output that nobody has fetched.

-- Long output that has been read to its end. What was stored before this migration counts as unread.
alter table output_overflow add delivered boolean not null default false;

-- keep_jobs counts from kept_from, if that is later than the job's end. It is infinity while the job is spared, so
-- that expiry does not come upon it again until some of its output is fetched.
alter table job add kept_from timestamptz;
create index job_expiring on job (greatest(ended_at, kept_from)) where ended_at is not null and parent_job is null;

-- Its unfinished tasks were cancelled because its owner was taken out of the group htcgrid-users.
alter table job add is_evicted boolean not null default false;

-- Sealed environments (libhtcgrid/store/sealing.hpp) -----------------------------------------------

-- SQL does not have the secret, so the first service to start seals these jobs, and empties this table.
create table unsealed_job (job_id bigint primary key);
insert into unsealed_job select job_id from job_command;

-- That service also moves each description into the new column.
alter table grid_job add sealed_description bytea, alter description drop not null;
create index grid_job_unsealed on grid_job (id) where description is not null;

-- Restores (libhtcgrid/store/installation.hpp) -----------------------------------------------------

-- Where this database was when a service last looked. A copy of it has the same row in another place.
create table installation (
    id               integer primary key check (id = 1),
    origin           text not null default '',  -- the cluster, the database and this table; '' before the first look
    timeline         text not null default '',
    data_stamp       text not null default '',  -- of the data directory, in personal mode
    has_sync_standby boolean not null default false,
    noted_at         timestamptz not null default now(),
    wait_us          bigint not null default 0,  -- how long tasks may run on without contact, by the settings
    last_waiting_job bigint not null default 0,  -- jobs up to this one start no task before waits_until
    waits_until      timestamptz
);
insert into installation (id) values (1);

-- A job waits if least(id, parent_job) <= last_job, which is 0 when none does.
create view restore_wait as
    select case when waits_until > now() then last_waiting_job else 0 end as last_job, waits_until
    from installation where id = 1;

-- Attempts and launchers ---------------------------------------------------------------------------

-- Job, task and attempt numbers can come again after a restore. The token is random, and cannot.
-- It has no default, so a dispatcher of an earlier release that has been left running can hand out nothing.
alter table claim add token bigint not null default 0;
alter table claim alter token drop default;

drop function claim_of;
-- Where a task's claim lies, if that launcher has it for that very attempt.
create function claim_of(launcher bigint, job bigint, task integer, number integer, told_token bigint)
returns table (place tid) language sql stable
begin atomic
    select ctid
    from (select ctid, attempt, launcher_id, token from claim
          where job_id = job and task_index = task offset 0) as found
    where attempt = number and launcher_id = launcher and token = told_token;
end;

create or replace view wished_claim as
    select job_id + 0 as job_id, task_index, attempt, launcher_id, wish, token from claim
    where wish is not null and (wish <> 'hold' or started_at is null);

-- A silent launcher has lost its lease or its partition, and keeps its claims until its tasks must be dead.
-- It kills them after offline_limit_us without contact. That is null at the local site, whose controller does it.
alter table launcher add is_silent boolean not null default false, add offline_limit_us bigint;
update launcher set offline_limit_us = 0
where ended_at is null and partition_id in (select id from partition where site <> 'local');

-- Keys and resumed workflows -----------------------------------------------------------------------

-- A key's job remembers the scripts that it was submitted with, as a sealed SourceList of workflow.proto.
-- The column is null for a job of an earlier schema, whose fingerprint covers only its command and indices.
alter table job_command add sources bytea;

-- The task that submitted the job, if one did. It may belong to another gateway, so there is no foreign key.
alter table job add submitter_job bigint, add submitter_index integer;

-- The version of a DAG's node when it was submitted (libhtcgrid/model/node_version.hpp).
alter table task_detail add version text;

-- Output for GRAM5 clients -------------------------------------------------------------------------

-- A piece is on its way. If the gateway stops meanwhile, nobody knows whether the client has it.
alter table relay add is_sending boolean not null default false;

-- The attempt whose output counts: the one that runs, or the last of a task that has ended. It is 0 while the task
-- waits to run. It comes as a table of one row, since PostgreSQL then plans it as part of the calling query.
create function counted_attempt(job bigint, index integer) returns setof integer language sql stable as $$
    select coalesce(
        (select case when started_at is null then 0 else attempt end from claim
         where job_id = job and task_index = index),
        (select case when state in ('done', 'failed', 'cancelled') then attempts else 0 end from task_span
         where job_id = job and last_index >= index order by last_index limit 1),
        0)
$$;
