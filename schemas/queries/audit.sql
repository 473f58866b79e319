-- The audit log (libhtcgrid/store/audit.hpp).

-- name: add_audit_entries
-- A writer holds the lock from before it takes its ids until its commit.
insert into audit_entry (account, subject, token, address, protocol, action, job_id, owner, detail)
select $1, $2, $3, $4, $5, unnest($6::text[]), unnest($7::bigint[]), unnest($8::text[]), unnest($9::text[])
from (select pg_advisory_xact_lock_shared(hashtext('htcgrid audit')) offset 0) as locked;

-- name: read_settled_audit_id
-- It waits for the writers that are committing, so no entry can appear later with an id up to this one.
select coalesce(pg_sequence_last_value('audit_entry_id_seq'), 0)
from (select pg_advisory_xact_lock(hashtext('htcgrid audit')) offset 0) as locked;

-- name: read_audit_entries
-- Entries commit in about the order of their times, so the search begins a little before the time $3.
select id, at, action, account, subject, token, address, protocol, job_id, owner, detail
from audit_entry
where id > greatest($1::bigint, (select id from audit_entry where at < from_microseconds($3) - interval '1 hour'
                                 order by at desc limit 1))
  and id <= $2 and at >= from_microseconds($3) and ($4::bigint is null or at < from_microseconds($4))
  and ($5::text is null or $5 in (account, owner, subject)) and ($6::text is null or action = $6)
order by id limit $7;

-- name: read_audit_entries_of_job
select id, at, action, account, subject, token, address, protocol, job_id, owner, detail
from (select * from audit_entry where job_id = $8 offset 0) as entries
where id > $1 and id <= $2 and at >= from_microseconds($3) and ($4::bigint is null or at < from_microseconds($4))
  and ($5::text is null or $5 in (account, owner, subject)) and ($6::text is null or action = $6)
order by id limit $7;

-- name: expire_audit_entries
with expired as (
    delete from audit_entry where id = any (array(
        select id from audit_entry where at < now() - $1::bigint * interval '1 microsecond' order by at limit $2))
    returning id)
select count(*) from expired;
