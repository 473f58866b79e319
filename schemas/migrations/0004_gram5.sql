-- What the GRAM5 door keeps.

create type grid_door as enum ('ws-gram', 'gram5');

alter table grid_job
    add door          grid_door not null default 'ws-gram',
    add credential_id bigint references credential on delete set null,  -- its own, which goes when it ends
    add awaits_commit boolean not null default false,  -- held until then, or ended at ends_at
    add lost_stream   text,  -- one that could not be sent to its client
    add loss          text;  -- and why
create index on grid_job (credential_id) where credential_id is not null;

alter table credential add refreshed_at timestamptz;
create index on credential (refreshed_at) where refreshed_at is not null;

-- The milestones that its consumer cares for.
alter table subscription add wanted integer not null default 65535;

-- The chunks of a GRAM job's streams. What goes past a stream's captured beginning is an output file,
-- whose name ends with the stream's.
create view stream_chunk as
    select *, case part when 1 then 'stdout' when 2 then 'stderr' else (
               select right(encode(name, 'escape'), 6) from output_file
               where job_id = chunk.job_id and task_index = chunk.task_index and part = chunk.part
                 and attempt = chunk.attempt) end as stream
    from output_chunk as chunk;

-- A stream that is on its way to a client. The grid job's last notification waits until it has no row here.
create table relay (
    id           bigint generated always as identity primary key,
    grid_job_id  bigint not null references grid_job on delete cascade,
    job_id       bigint not null,   -- whose stream it is: its own, or one that it was made to fetch
    stream       text not null,
    url          text not null,
    peer         text not null,     -- as in subscription
    follows      boolean not null,  -- or else it ends when it has caught up
    task_index   integer not null,  -- these five are how far it has come
    attempt      integer not null,
    part         integer not null,
    byte_offset  bigint not null,
    skip         bigint not null,
    seen_version bigint not null default -1,  -- of the job, when it last had caught up
    failures     integer not null default 0,
    due_at       timestamptz not null default now()
);
create index on relay (grid_job_id);
