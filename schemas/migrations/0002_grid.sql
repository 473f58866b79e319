-- Staged jobs, the stream of all events, and what the grid doors keep.

-- The tasks around 1..last_own_index move and delete files (libhtcgrid/model/stages.hpp).
alter table job add last_own_index integer, add has_credentials boolean not null default false;

-- A lenient edge opens when its parent has ended, well or not.
alter table dependency add is_lenient boolean not null default false;
create or replace view dependency_by_child as
    select ctid as place, parent_job, parent_index, child_job + 0 as child_job, child_index + 0 as child_index,
           gate, is_lenient
    from dependency;

-- The stream of all events (libhtcgrid/store/events.hpp) -------------------------------------------

create index on event (transaction_id);
create index on event ((seq + 0));
create view event_in_order as
    select seq + 0 as seq, job_id, transaction_id, at, first_index, last_index, step, state, reason, attempt
    from event;

create table event_cursor (
    reader   text primary key,
    position text not null
);

-- Identity -----------------------------------------------------------------------------------------

create table token (
    id         bigint generated always as identity primary key,
    owner      text not null,
    name       text not null,
    digest     text not null unique,  -- SHA-256; the token itself is not kept
    created_at timestamptz not null default now(),
    expires_at timestamptz
);
create index on token (owner, id);

-- Resources. Each is known to clients by its key, and goes at ends_at. -----------------------------

create table credential (
    id           bigint generated always as identity primary key,
    key          text not null unique,
    owner        text not null,
    subject      text not null,
    sealed_proxy bytea not null,  -- encrypted with a key that is not in the database
    ends_at      timestamptz not null,
    is_destroyed boolean not null default false  -- but kept for unfinished jobs
);
create index on credential (ends_at);

create table job_credential (
    job_id        bigint not null references job on delete cascade,
    first_index   integer not null,
    last_index    integer not null,
    credential_id bigint not null references credential on delete cascade,
    primary key (job_id, last_index)
);
create index on job_credential (credential_id);

-- It stands for a job; or for the rows that name it as parent; or for a request that could not be met.
create table grid_job (
    id           bigint generated always as identity primary key,
    key          text not null unique,
    owner        text not null,
    subject      text not null,  -- of its creator's certificate; '' for a token
    client_id    text,           -- makes a repeated submission one job
    parent_id    bigint references grid_job on delete cascade,
    job_id       bigint references job,
    unmet        text,
    exit_code    integer,  -- with fault and reason, how its job ended, once that has been purged
    fault        text,
    reason       end_reason,
    description  text not null,  -- in the door's own language
    ends_at      timestamptz,
    is_destroyed boolean not null default false,  -- but kept until its subscribers have been told
    check (num_nonnulls(job_id, unmet, exit_code) <= 1)
);
create unique index on grid_job (client_id, owner, subject) where client_id is not null;
create index on grid_job (parent_id) where parent_id is not null;
create index on grid_job (job_id) where job_id is not null;
create index on grid_job (ends_at) where ends_at is not null;

-- A milestone is a number below 16 (libhtcgrid/model/progress.hpp), and a set of them is a bit mask.
create table subscription (
    id          bigint generated always as identity primary key,
    key         text not null unique,
    grid_job_id bigint not null references grid_job on delete cascade,
    url         text not null,
    peer        text not null,     -- the ADDRESS:PORT that was allowed, whatever the URL's host means later
    context     text not null,     -- what the door needs to word a message
    reached     integer not null,  -- the last milestone that was put into unsent
    unsent      integer not null default 0,
    failures    integer not null default 0,
    due_at      timestamptz not null default now(),
    is_paused   boolean not null default false,
    is_finished boolean not null default false,  -- nothing more will be put into unsent
    ends_at     timestamptz
);
create index on subscription (grid_job_id);
create index subscription_open on subscription (id) where not is_finished;
create index subscription_due on subscription (peer, due_at) where unsent <> 0 and not is_paused;
create index on subscription (ends_at) where ends_at is not null;
