-- Drains, and the closing of the gateway (libhtcgrid/store/drains.hpp).

-- name: read_policy
select version, closed_message, exists (select from share) from policy;

-- name: note_policy_change
update policy set version = version + 1;

-- name: set_closed_message
update policy set closed_message = $1 where closed_message is distinct from $1 returning id;

-- name: read_drains
select scope, name, scheduler, reason, deadline, at, coalesce(deadline <= now(), false) from drain order by scope, name;

-- name: put_drain
insert into drain (scope, name, scheduler, reason, deadline) values ($1, $2, '', $3, from_microseconds($4))
on conflict (scope, name, scheduler) do update
set reason = coalesce(nullif(excluded.reason, ''), drain.reason), deadline = coalesce(excluded.deadline, drain.deadline);

-- name: remove_drain
delete from drain where scope = $1 and name = $2 and scheduler = '' returning name;

-- name: replace_scheduler_drains
-- It returns a row for each change.
with removed as (delete from drain where scheduler = $1 and name <> all ($2::text[]) returning name),
added as (
    insert into drain (scope, name, scheduler, reason) select 'node', unnest($2::text[]), $1, unnest($3::text[])
    on conflict do nothing returning name)
select name from removed union all select name from added;
