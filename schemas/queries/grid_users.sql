-- Pool accounts, and the keys of the issuers of tokens (libhtcgrid/store/grid_users.hpp).

-- name: find_account_assignments
select account from account_assignment where subject = $1 order by id;

-- name: lock_account_assignments
select pg_advisory_xact_lock(hashtext('htcgrid pool accounts'));

-- name: assign_account
-- An account that still has jobs is not free, since its next holder would see them.
insert into account_assignment (account, subject)
select name, $1 from unnest($2::text[]) with ordinality as pool (name, position)
where not exists (select from account_assignment where account = name) and not exists (select from job where owner = name)
order by position limit 1
returning account;

-- name: end_account_assignment
delete from account_assignment where account = $1 and id = $2;

-- name: read_issuer_keys
select key_set, fetched_at from issuer_keys where issuer = $1;

-- name: put_issuer_keys
insert into issuer_keys values ($1, $2, from_microseconds($3))
on conflict (issuer) do update set key_set = excluded.key_set, fetched_at = excluded.fetched_at;
