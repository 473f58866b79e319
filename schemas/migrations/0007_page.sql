-- The status page: who is logged in, and how busy the gateway has been.

-- It begins as a link. Opening that replaces its secret, and moves expires_at to ends_at.
create table login (
    digest     text primary key,  -- SHA-256; the secret itself is not kept
    owner      text not null,
    is_opened  boolean not null default false,
    is_remote  boolean not null,  -- for the HTTPS port, and not for the one on loopback
    token_id   bigint references token on delete cascade,  -- that asked for it
    created_at timestamptz not null default now(),
    expires_at timestamptz not null,
    ends_at    timestamptz not null
);
create index on login (owner, created_at);
create index on login (token_id);

-- Each begins where the last has ended, so of two gateways that take one at once, only one can store it.
create table load_sample (
    began_at          timestamptz primary key,
    ended_at          timestamptz not null,
    slot_seconds      double precision not null,
    busy_seconds      double precision not null,
    tasks             bigint not null,
    live_busy_seconds double precision not null,  -- the totals of the partitions that live on, which the next
    live_tasks        bigint not null,            -- sample takes off its own
    check (began_at < ended_at)
);

-- The sample that would follow one which ended at that time, with those totals. It works from what the
-- accounts hold anyway, so its cost grows with the slots and not with the tasks.
create function load_after(since timestamptz, busy_then double precision, tasks_then bigint)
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
                             queue_at(held.queue_id) as needs) as parts (seconds, tasks, is_busy)) as used;
end;

insert into load_sample
select now() - interval '1 day', now(), 0, 0, 0, live_busy_seconds, live_tasks from load_after(now(), 0, 0);
