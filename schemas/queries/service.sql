-- name: begin
begin;

-- name: begin_reading
begin isolation level repeatable read, read only;

-- name: commit
commit;

-- name: read_schema_version
select coalesce(max(version), 0) from schema_version;

-- name: add_schema_version
insert into schema_version (version) values ($1);

-- name: send_hint
select pg_notify('htcgrid', $1);

-- name: take_lead
insert into leader values ($1, $2, 1, now() + $3::bigint * interval '1 microsecond')
on conflict (role) do update
    set holder = $2, term = leader.term + (leader.holder <> $2)::integer, expires_at = excluded.expires_at
    where leader.holder = $2 or leader.expires_at < now()
returning term;

-- name: confirm_lead
select term from leader where role = $1 and term = $2 for share;

-- name: resign_lead
update leader set expires_at = now() where role = $1 and holder = $2;

-- name: forget_foreign_transactions
-- A dump brings the transaction numbers of another cluster. Those that this one has yet to reach would make
-- old events new again.
with renumbered as (
    update event set transaction_id = '3' where transaction_id >= pg_snapshot_xmax(pg_current_snapshot()) returning 1)
delete from event_cursor where exists (select from renumbered);
