-- Named resources and pools. A column `amounts` holds text such as 'fpga=1,gpus=0.25', in order of name.

drop function load_since, queue_by_id, queue_of;

alter table site add amounts text not null default '';
update site set amounts = 'gpus=' || gpus where gpus > 0;
alter table site drop gpus;

alter table launcher add amounts text not null default '';
update launcher set amounts = 'gpus=' || gpus where gpus > 0;
alter table launcher drop gpus;

alter table queue
    add amounts text not null default '',  -- what a node must offer
    add pools   text not null default '',  -- what comes from the table pool
    add ranks   integer not null default 0 check (ranks >= 0);
update queue set amounts = 'gpus=' || gpus where gpus > 0;
alter table queue drop gpus;
-- The text of the amounts may be too long for an index.
create unique index queue_by_request
    on queue (owner, project, site, mode, cpus, memory, time_limit_us, ranks, md5(amounts || ' ' || pools))
    where placement = 'packed';

create table pool (
    name        text primary key,
    thousandths bigint not null check (thousandths >= 0)
);

-- A pool's use is never stored. It is the sum over the claims, so no crash can make it wrong.
alter table claim add uses_pools boolean not null default false;
create index claim_with_pools on claim (queue_id) where uses_pools;

-- These two are as before, but for the columns of queue.
create function queue_by_id(wanted bigint) returns setof queue language sql stable
begin atomic
    select * from queue where id = wanted offset 0;
end;

-- The sample that would follow one which ended at that time, with those totals. It works from what the
-- accounts hold anyway, so its cost grows with the slots and not with the tasks.
create function load_since(since timestamptz, busy_then double precision, tasks_then bigint)
returns table (slot_seconds double precision, busy_seconds double precision, tasks bigint,
               live_busy_seconds double precision, live_tasks bigint, is_busy boolean)
language sql stable
begin atomic
    select coalesce(sum(cores * greatest(extract(epoch from coalesce(ended_at, now()) - greatest(joined_at, since)), 0)), 0),
           greatest(sum(used.seconds) - busy_then, 0), greatest(sum(used.tasks) - tasks_then, 0),
           coalesce(sum(used.seconds) filter (where is_live), 0), coalesce(sum(used.tasks) filter (where is_live), 0),
           coalesce(bool_or(used.is_busy), false)
    from (select id, true from partition where ended_at is null
          union all
          select id, false from partition where ended_at > since) as chosen (id, is_live),
         lateral (select * from launcher where partition_id = chosen.id offset 0) as launcher,
         lateral (select sum(seconds) as seconds, sum(tasks) as tasks, bool_or(is_busy) as is_busy
                  from (select core_seconds, tasks, false from usage where launcher_id = launcher.id
                        union all
                        select extract(epoch from age) * cores_taken(needs, cores), 0, true
                        from (select queue_id, sum(now() - started_at) as age from claim
                              where launcher_id = launcher.id and started_at is not null group by queue_id) as held,
                             queue_by_id(held.queue_id) as needs) as parts (seconds, tasks, is_busy)) as used;
end;
