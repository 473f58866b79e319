-- name: add_credential
insert into credential (key, owner, subject, sealed_proxy, ends_at) values ($1, $2, $3, $4, from_microseconds($5));

-- name: find_credential
select id, owner, subject, ends_at
from (select * from credential where key = $1 for key share offset 0) as found
where not is_destroyed and ends_at > now() and sealed_proxy <> '';

-- name: refresh_credential
update credential set sealed_proxy = $2, ends_at = from_microseconds($3), refreshed_at = now()
where id = $1 returning id;

-- name: begin_delegation
-- One that is never completed ends after ten minutes.
insert into credential (key, owner, subject, sealed_proxy, sealed_key, ends_at)
values ($1, $2, $3, '', $4, now() + interval '10 minutes')
on conflict (key) do update set sealed_key = excluded.sealed_key;

-- name: read_delegation_key
select sealed_key from credential where key = $1 and sealed_key is not null;

-- name: put_delegation
insert into credential (key, owner, subject, sealed_proxy, ends_at) values ($1, $2, $3, $4, from_microseconds($5))
on conflict (key) do update
    set sealed_proxy = excluded.sealed_proxy, ends_at = excluded.ends_at, is_destroyed = false, refreshed_at = now();

-- name: list_delegations
select key from credential
where owner = $1 and subject = $2 and not is_destroyed and ends_at > now() and sealed_proxy <> '' order by id;

-- name: end_credential_at
update credential set ends_at = from_microseconds($2), is_destroyed = from_microseconds($2) <= now()
where id = $1;

-- name: end_own_credentials
-- Ends the credentials that were delegated to the jobs $1 alone.
update credential set ends_at = now() where id = any (array(
    select credential_id from unnest($1::bigint[]) as ended (job),
                              lateral (select credential_id from grid_job where job_id = job offset 0) as found));

-- name: attach_credentials
with marked as (update job set has_credentials = true where id = $1)
insert into job_credential select $1, unnest($2::integer[]), unnest($3::integer[]), unnest($4::bigint[])
on conflict (job_id, last_index) do update set credential_id = excluded.credential_id;

-- name: read_claimed_credentials
select position, (select sealed_proxy from credential where id = credential_id)
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as index,
             generate_subscripts($1, 1) as position) as wanted,
     lateral (select * from job_credential where job_id = job and last_index >= index
              order by last_index limit 1) as found
where first_index <= index;

-- name: reap_credentials
-- A credential that an unfinished job has, or that is still needed to call a client, is checked again
-- shortly.
with ended as (
    select id, exists (select from job_credential
                       where credential_id = credential.id
                         and (select ended_at from job where id = job_id) is null offset 0)
               or exists (select from grid_job
                          where credential_id = credential.id
                            and (exists (select from forwarded_stream where grid_job_id = grid_job.id offset 0)
                                 or exists (select from subscription
                                            where grid_job_id = grid_job.id and (unsent <> 0 or not is_finished)
                                            offset 0))
                          offset 0) as is_needed
    from credential where ends_at <= now() for update skip locked),
kept as (
    update credential set is_destroyed = true, ends_at = now() + interval '10 seconds'
    where id = any (array(select id from ended where is_needed)))
delete from credential where id = any (array(select id from ended where not is_needed));
