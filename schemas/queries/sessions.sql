-- Grid jobs whose clients move their files (gram_adapter/store/sessions.hpp).

-- name: add_session
with session as (
    insert into grid_session (grid_job_id, awaits_inputs, due_at)
    values ($1, $2::bigint is not null, now() + $2::bigint * interval '1 microsecond') returning grid_job_id)
insert into session_input (grid_job_id, name, executable)
select grid_job_id, unnest($3::bytea[]), unnest($4::boolean[]) from session;

-- name: find_sessions
select id, key, owner, subject, job_id, awaits_inputs, failure
from unnest($1::text[]) as wanted (name),
     lateral (select * from grid_job where key = name offset 0) as found,
     lateral (select * from grid_session where grid_job_id = found.id offset 0) as session
where not is_destroyed;

-- name: list_sessions
select id, key, owner, subject, job_id, awaits_inputs, failure
from unnest($1::text[]) as wanted (account),
     lateral (select * from grid_job where owner = account and not is_destroyed offset 0) as found,
     lateral (select * from grid_session where grid_job_id = found.id offset 0) as session
order by id;

-- name: read_session_inputs
select name, executable, digest, size from session_input where grid_job_id = $1 order by name;

-- name: find_session_input
select name, executable, digest, size from session_input where grid_job_id = $1 and name = $2;

-- name: put_session_input
-- Returns whether the file is one that the job has not declared.
insert into session_input (grid_job_id, name, digest, size) values ($1, $2, $3, $4)
on conflict (grid_job_id, name) do update set digest = excluded.digest, size = excluded.size
returning xmax = 0;

-- name: count_session_inputs
select count(*) from session_input where grid_job_id = $1;

-- name: find_missing_input
select name from session_input where grid_job_id = $1 and digest is null order by name limit 1;

-- name: postpone_uploads
-- Returns no row unless the job still takes inputs.
update grid_session set due_at = now() + $2::bigint * interval '1 microsecond'
where grid_job_id = $1 and awaits_inputs and failure is null returning grid_job_id;

-- name: end_uploads
update grid_session set awaits_inputs = false, due_at = null where grid_job_id = $1;

-- name: free_client_id
update grid_job set client_id = null where id = $1 and client_id is not null;

-- name: set_session_due
update grid_session set due_at = now() + $2::bigint * interval '1 microsecond' where grid_job_id = $1;

-- name: remove_session
delete from grid_session where grid_job_id = $1;

-- name: find_due_sessions
select grid_job_id, job_id, is_destroyed
from grid_session, lateral (select * from grid_job where id = grid_job_id offset 0) as found
where due_at <= now() order by due_at limit 100;

-- name: fail_overdue_session
update grid_session set failure = $2, due_at = null
where grid_job_id = $1 and awaits_inputs and due_at <= now() returning grid_job_id;

-- name: time_to_next_session
select microseconds_until(min(due_at)) from grid_session;
