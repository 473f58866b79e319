-- One description for every task (libhtcgrid/model/task_spec.hpp), task groups, and jobs that take more tasks.

-- Descriptions -------------------------------------------------------------------------------------

-- SQL can neither read the old descriptions nor seal the new ones. So the first service to start converts
-- these jobs (libhtcgrid/upgrade/), and empties this table. Until then `options` and `spec` hold the old form.
alter table unsealed_job rename to unconverted_job;
alter table unconverted_job rename constraint unsealed_job_pkey to unconverted_job_pkey;
insert into unconverted_job select job_id from job_command on conflict do nothing;

-- The two pieces of a SharedSpec (libhtcgrid/model/spec_codec.hpp). `secrets` is sealed.
alter table job_command rename to job_spec;
alter table job_spec rename constraint job_command_pkey to job_spec_pkey;
alter table job_spec rename command to options;
alter table job_spec add secrets bytea not null default '';

-- What one task has of its own: a name or line, and perhaps a TaskSpec that overrides its job's.
alter table task_detail rename detail to spec;
alter table task_detail
    alter spec drop not null,
    add is_sealed boolean not null default false,
    add name      bytea compression lz4;
-- A name may be too long for an index. Lines, which have no spec, are never looked up.
create index task_by_name on task_detail (md5(name), (job_id + 0)) where spec is not null and name is not null;

alter table job rename has_steps to is_workflow;

-- Task groups --------------------------------------------------------------------------------------

-- A limit on how many tasks of some groups run at once. Whoever changes it has locked its job.
create table throttle (
    job_id      bigint not null,
    number      integer not null,
    name        bytea not null,
    max_running integer not null check (max_running > 0),
    used        integer not null default 0,  -- claimed tasks, and those that wait for a child job
    primary key (job_id, number)
);

-- A group is no longer a run of indices: each of its tasks has its number.
alter table task_group add number integer, add throttle integer, drop runnable;
update task_group set number = last_index, throttle = case when max_running is not null then last_index end;
insert into throttle
select job_id, number, '', max_running, claimed + active_children from task_group where max_running is not null;

-- The group is 0 in a job whose own row stands in its queue.
alter table task_span add group_number integer not null default 0, add retries integer not null default 0;
alter table claim add group_number integer not null default 0, add retries integer not null default 0;
update task_span set retries = job.retries from job where job.id = job_id and job.retries > 0;
update claim set retries = job.retries from job where job.id = job_id and job.retries > 0;
update claim set group_number = number from task_group
where task_group.job_id = claim.job_id and task_index between first_index and last_index;
-- A span of tasks that are done may cross from one group into the next.
with whole as (delete from task_span where job_id in (select job_id from task_group) returning *)
insert into task_span
select whole.job_id, greatest(whole.first_index, task_group.first_index),
       least(whole.last_index, task_group.last_index), step, state, reason, attempts, failures, losses,
       interruptions, number, retries
from whole join task_group on task_group.job_id = whole.job_id and task_group.last_index >= whole.first_index
                          and task_group.first_index <= whole.last_index;

alter table task_group
    drop constraint task_group_pkey,
    drop first_index, drop last_index, drop max_running, drop active_children,
    add primary key (job_id, number),
    add runnable boolean not null generated always as (live > claimed) stored;
create index task_group_runnable on task_group (queue_id, priority desc, turn) where runnable;

create index on task_span ((job_id + 0), group_number, (last_index + 0)) where state = 'ready' and group_number > 0;
create view ready_span_by_group as
    select ctid as place, job_id + 0 as job_id, group_number, first_index, last_index + 0 as last_index, step
    from task_span where state = 'ready' and group_number > 0;

-- How many more tasks of a group may be claimed, within its own throttle and its job's.
create function room_of_group(it task_group) returns table (room integer) language sql stable
begin atomic
    select least(it.live - it.claimed,
                 (select max_running - used from throttle where job_id = it.job_id and number = it.throttle),
                 (select max_running - active_children - claimed from job where id = it.job_id));
end;

create function group_of_task(job bigint, task integer) returns table (number integer) language sql stable
begin atomic
    select coalesce((select group_number from claim where job_id = job and task_index = task),
                    (select group_number from task_span where job_id = job and last_index >= task
                     order by last_index limit 1));
end;

alter table job add has_retries boolean not null default false;  -- Some of its tasks may be retried.
update job set has_retries = true where retries > 0;
alter table job drop retries;

-- Open jobs ----------------------------------------------------------------------------------------

create type openness as enum ('closed', 'open', 'held', 'cut_short');

alter table job
    add openness      openness not null default 'closed',
    add has_additions boolean not null default false;

-- Tasks that were added to a job after its submission. They have this SharedSpec in place of the job's.
create table addition (
    job_id        bigint not null,
    first_index   integer not null,
    last_index    integer not null,
    options       bytea not null,
    secrets       bytea not null,
    key           text not null,  -- the user's key, or the id of the request
    fingerprint   text not null,
    adder_index   integer,  -- with adder_attempt, the last attempt that has asked for it, if it has no key
    adder_attempt integer,
    primary key (job_id, last_index)
);
create unique index addition_by_key on addition (key, (job_id + 0));
create index addition_by_adder on addition (adder_index, fingerprint, (job_id + 1), adder_attempt)
    where adder_index is not null;
