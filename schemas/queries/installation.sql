-- Noticing a restored database (libhtcgrid/store/installation.hpp).

-- name: read_installation
-- Returns the recorded values, then the current ones, and last whether this server was promoted from a
-- streaming standby that had replayed all that it received.
select origin, timeline, data_stamp, has_sync_standby, wait_us,
       concat_ws('/', (select system_identifier from pg_control_system()),
                 (select oid from pg_database where datname = current_database()), tableoid),
       left(pg_walfile_name(pg_current_wal_lsn()), 8), current_setting('synchronous_standby_names') <> '',
       coalesce(pg_last_wal_receive_lsn() <= pg_last_wal_replay_lsn(), false)
from installation where id = 1;

-- name: lock_installation
select id from installation where id = 1 for update;

-- name: write_installation
update installation set (origin, timeline, data_stamp, has_sync_standby, wait_us, noted_at) = ($1, $2, $3, $4, $5, now())
where id = 1;

-- name: skip_job_numbers
-- It skips $1 numbers, and $2 more for each second since the last one was given out. Returns the last skipped.
select setval(numbers, nextval(numbers) + $1::bigint + ($2::bigint * greatest(extract(epoch from now() - since), 0))::bigint)
from (select pg_get_serial_sequence('job', 'id')::regclass,
             greatest(noted_at, (select submitted_at from job order by id desc limit 1))
      from installation where id = 1) as facts (numbers, since);

-- name: revoke_claims
-- No launcher has this token, so each finds on its return that its attempts are stale.
update claim set token = -1 where launcher_id = any (array(select id from launcher where ended_at is null));

-- name: begin_restore_wait
-- Tasks on this machine end with their gateway, so only other sites and pools call for the wait.
update installation set last_waiting_job = $1, waits_until = greatest(waits_until, now() + $2::bigint * interval '1 microsecond')
where id = 1 and exists (select from site where name <> 'local') returning id;

-- name: read_restore_wait
select microseconds_until(waits_until) from restore_wait
where (select least(id, parent_job) from job where id = $1) <= last_job;
