-- ARC's REST interface, grid tokens and pool accounts.

alter type grid_protocol add value 'arc';
create index on grid_job (owner, id) where not is_destroyed;

-- What a job that was submitted before its inputs still lacks (libhtcgrid/store/awaited_inputs.hpp).
alter table job add awaited text;

-- A grid job whose client moves its files (gram_adapter/store/sessions.hpp).
create table grid_session (
    grid_job_id   bigint primary key references grid_job on delete cascade,
    awaits_inputs boolean not null,
    due_at        timestamptz,  -- when its inputs are overdue, or the files of a cleaned job are to be deleted
    failure       text          -- why the gateway has given the job up
);
create index on grid_session (due_at) where due_at is not null;

create table session_input (
    grid_job_id bigint not null references grid_session on delete cascade,
    name        bytea not null,
    executable  boolean not null default false,
    digest      text,  -- null until the whole file has arrived
    size        bigint not null default 0,
    primary key (grid_job_id, name)
);
create index on session_input (grid_job_id, name) where digest is null;

-- The key for which a client has been asked to sign a proxy. Until it has signed the first, sealed_proxy is empty.
alter table credential add sealed_key bytea;
create index on credential (owner);

-- The keys that an issuer of tokens last published.
create table issuer_keys (
    issuer     text primary key,
    key_set    text not null,
    fetched_at timestamptz not null
);

-- An account of a pool belongs to one person, until an administrator takes it back.
create table account_assignment (
    id         bigint generated always as identity primary key,
    account    text not null unique,
    subject    text not null,
    created_at timestamptz not null default now()
);
create index on account_assignment using hash (subject);

alter table login add project text not null default '';
