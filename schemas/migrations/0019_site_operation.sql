-- What a site's administrators need: an audit log, bans, drains, shares and accounting.

-- The audit log (libhtcgrid/store/audit.hpp) ---------------------------------------------------------

create table audit_entry (
    id       bigint generated always as identity primary key,
    at       timestamptz not null default clock_timestamp(),
    action   text not null,
    account  text not null,  -- This and the next four say who has asked, and are '' where they do not apply.
    subject  text not null,
    token    text not null,
    address  text not null,
    protocol text not null,
    job_id   bigint,
    owner    text not null,  -- The user whom the action concerns.
    detail   text not null
);
create index audit_by_time on audit_entry (at);
create index audit_by_job on audit_entry (job_id, id) where job_id is not null;

-- Administrators' actions ----------------------------------------------------------------------------

-- The last action that somebody other than the owner has taken, and the words in which the owner is told of it.
-- While an administrator holds the job, `held_by_owner` has the first and last index of each range that was held before.
alter table job add intervention text, add notice text, add held_by_owner integer[];
update job
set intervention = 'cancel', notice = 'cancelled because its owner was taken out of the group htcgrid-users'
where is_evicted;
alter table job drop is_evicted;

alter table login add id bigint generated always as identity, add subject text not null default '';

create table ban (
    key    text primary key,  -- An account, or a certificate's name in the form in which names are compared.
    name   text not null,
    reason text not null,
    admin  text not null,
    at     timestamptz not null default now()
);

-- It has one row. Dispatchers read drains and shares again when they find another version.
create table policy (
    id             boolean primary key default true check (id),
    version        bigint not null,
    closed_message text  -- While it is set, new jobs are refused with it.
);
insert into policy (version) values (1);

create table drain (
    scope     text not null check (scope in ('gateway', 'site', 'node')),
    name      text not null,
    scheduler text not null,  -- The site whose scheduler has drained this node, or '' for an administrator.
    reason    text not null,
    deadline  timestamptz,
    at        timestamptz not null default now(),
    primary key (scope, name, scheduler)
);

-- If it is set, the quarantine keeps only this owner's tasks off the node.
alter table launcher add quarantined_owner text;

-- Shares (libhtcgrid/model/shares.hpp) ---------------------------------------------------------------

create table share (
    kind       text not null check (kind in ('user', 'group', 'project')),
    name       text not null,  -- The user '*' has the values for each user who has none of their own.
    weight     bigint,         -- This and core_hours are in thousandths.
    max_cores  integer,
    max_gpus   integer,
    max_stored bigint,
    core_hours bigint,
    members    text[] not null,
    primary key (kind, name)
);

-- An account's Unix groups at its last submission, with the primary one first.
create table membership (owner text primary key, groups text[] not null);

-- The one group that an account's work counts for: the first that has a share, or else the primary one.
-- It returns a table of one row, since PostgreSQL would plan a scalar function again for each submission.
create function group_of_owner(wanted text) returns table (user_group text) language sql stable
begin atomic
    select coalesce(
        (select coalesce((select candidate from unnest(groups) with ordinality as listed (candidate, position)
                          where exists (select from share where kind = 'group' and name = candidate offset 0)
                          order by position limit 1),
                         groups[1])
         from membership where owner = wanted), '');
end;

-- Transactions only add rows here, so that they never wait for each other. A dispatcher moves the rows into the
-- three tables below from time to time (libhtcgrid/store/share_use.hpp).
create table use_change (
    owner        text not null,
    project      text not null,
    stored_bytes bigint not null,
    core_seconds double precision not null default 0,
    attempts     bigint not null default 0,
    reason       end_reason
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);

create table use_total (
    owner               text not null,
    project             text not null,
    stored_bytes        bigint not null,
    recent_core_seconds double precision not null default 0,  -- It has decayed up to the time `at`.
    at                  timestamptz not null default now(),
    primary key (owner, project)
) with (fillfactor = 50);

create table budget_use (
    kind         text not null,
    name         text not null,
    core_seconds double precision not null,
    primary key (kind, name)
) with (fillfactor = 50);

create table counter (name text not null, label text not null, value bigint not null, primary key (name, label));

create function decayed(amount double precision, since timestamptz, half_life_us bigint) returns double precision
language sql stable
return case when amount < 1e-6 then 0
            else amount * power(0.5::double precision,
                                least(greatest(-microseconds_until(since), 0)::double precision / half_life_us, 100)) end;

-- Accounting (libhtcgrid/store/accounting.hpp) -------------------------------------------------------

-- A job has the record 0. If it is retried after its end, that record is copied to the next number and starts anew.
create table job_record (
    job_id       bigint not null,
    number       integer not null default 0,
    owner        text not null,
    user_group   text not null,
    project      text not null,
    subject      text not null,
    name         text not null,
    cores        bigint not null,  -- What most of its tasks ask for, over all their nodes.
    submitted_at timestamptz not null default now(),
    started_at   timestamptz,
    ended_at     timestamptz not null default 'infinity',
    state        task_state,       -- It is set when the job ends.
    tasks        bigint not null default 0,  -- It counts attempts, as the table usage does.
    core_seconds double precision not null default 0,
    cpu_seconds  double precision not null default 0,
    peak_memory  bigint not null default 0,
    primary key (job_id, number)
) with (fillfactor = 70);
create index job_record_by_end on job_record (ended_at, job_id, number);

insert into job_record
select job.id, 0, job.owner, '', queue.project,
       coalesce((select subject from grid_job where job_id = job.id limit 1), ''), job.name,
       queue.cpus::bigint * queue.nodes, submitted_at, started_at, coalesce(ended_at, 'infinity'),
       case when ended_at is null then null
            when result = 0 then 'done'
            when result is not null or failed > 0 then 'failed'
            when cancelled > 0 or openness = 'cut_short' then 'cancelled'
            else 'done' end::task_state,
       used.*
from job, queue_by_id(job.queue_id) as queue,
     lateral (select count(*) filter (where reason is null or reason not in ('launcher_lost', 'launcher_stopped')),
                     coalesce(sum(extract(epoch from attempt.ended_at - attempt.started_at)
                                  * cores_taken(needs, (select cores from launcher where id = launcher_id))), 0),
                     coalesce(sum(cpu_us), 0) / 1e6, coalesce(max(peak_memory), 0)
              from attempt,
                   queue_by_id(case when not job.has_task_groups then job.queue_id else coalesce(
                       (select queue_id from task_group
                        where job_id = job.id
                          and number = coalesce(attempt.group_number,
                                                (select number from group_of_task(job.id, attempt.task_index)))),
                       job.queue_id) end) as needs
              where job_id = job.id and coalesce(detail, '') not like 'taken from task %') as used;

-- With these records the totals agree with the table usage.
insert into job_record (job_id, number, owner, user_group, project, subject, name, cores, ended_at, state, tasks,
                        core_seconds)
select 0, row_number() over (), owner, '', project, '', 'jobs purged before accounting began', 1, now(), 'done',
       sum(tasks), greatest(sum(core_seconds), 0)
from (select owner, project, tasks, core_seconds from usage
      union all
      select owner, project, -tasks, -core_seconds from job_record) as entries
group by owner, project having sum(tasks) > 0;

-- Stored bytes ---------------------------------------------------------------------------------------

insert into use_total (owner, project, stored_bytes)
select owner, project, sum(bytes)
from (select owner, '' as project, size as bytes from file
      union all
      select owner, project, (select sum(coalesce(stored_size, octet_length(data))) from output_chunk
                              where job_id = job_record.job_id)
      from job_record where number = 0) as items
where bytes is not null group by owner, project;

-- Many statements add or remove output, so triggers do the counting.
create function count_output_bytes() returns trigger language plpgsql as $$
begin
    if tg_op <> 'DELETE' then
        insert into use_change
        select owner, project, bytes
        from (select job_id as job, sum(coalesce(stored_size, octet_length(data))) as bytes from added group by 1) as sums,
             lateral (select owner, project from job_record where job_id = job and number = 0 offset 0) as found;
    end if;
    if tg_op <> 'INSERT' then
        insert into use_change
        select owner, project, -bytes
        from (select job_id as job, sum(coalesce(stored_size, octet_length(data))) as bytes from removed group by 1) as sums,
             lateral (select owner, project from job_record where job_id = job and number = 0 offset 0) as found;
    end if;
    return null;
end $$;
create trigger count_added after insert on output_chunk referencing new table as added
    execute function count_output_bytes();
create trigger count_changed after update on output_chunk referencing new table as added old table as removed
    execute function count_output_bytes();
create trigger count_removed after delete on output_chunk referencing old table as removed
    execute function count_output_bytes();

create function count_input_bytes() returns trigger language plpgsql as $$
begin
    insert into use_change
    select coalesce(new.owner, old.owner), '', coalesce(new.size, 0) - coalesce(old.size, 0)
    where new.size is distinct from old.size;
    return null;
end $$;
create trigger count_bytes after insert or delete or update of size on file
    for each row execute function count_input_bytes();
