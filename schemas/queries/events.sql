-- The stream of all events (libhtcgrid/store/events.hpp).

-- name: take_snapshot
select pg_current_snapshot()::text;

-- name: open_event_window
-- The events that are committed now and were not in the snapshot $1, from the time $2 on.
select pg_current_snapshot()::text, min(seq), max(seq),
       pg_snapshot_xmax(pg_current_snapshot()) < pg_snapshot_xmax($1::pg_snapshot)
from (select seq, at from event where transaction_id >= pg_snapshot_xmax($1::pg_snapshot)
      union all
      select seq, at
      from pg_snapshot_xip($1::pg_snapshot) as slow (id),
           lateral (select seq, at from event where transaction_id = slow.id offset 0) as found
      offset 0) as fresh
where at >= from_microseconds($2);

-- name: read_event_window
-- For the failure of a whole job, the cause is that of its latest task to fail.
select event.seq, at, first_index, last_index, step, state, coalesce(event.reason, cause.reason), attempt,
       job_id, job.owner, job.last_own_index, coalesce(cause.index, first_index),
       (select exit_code from attempt
        where job_id = event.job_id and task_index = cause.index and number = cause.number),
       job.owner is null and exists (select from purged_job where job_id = event.job_id offset 0)
from (select * from event_in_order
      where seq > $3 and seq <= $4 and pg_visible_in_snapshot(transaction_id, $2::pg_snapshot)
        and not pg_visible_in_snapshot(transaction_id, $1::pg_snapshot)
      order by seq limit $5) as event
left join lateral (select owner, last_own_index from job where id = job_id offset 0) as job on true
left join lateral (
    select first_index as index, attempt as number, reason
    from (select * from event as earlier where earlier.job_id = event.job_id and earlier.seq < event.seq
            and event.first_index is null and event.state = 'failed'
          order by earlier.seq desc offset 0) as history
    where state = 'failed' and first_index is not null limit 1) as cause on true
order by event.seq;

-- name: read_exit_codes
select position, exit_code
from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as index, unnest($3::integer[]) as try,
             generate_subscripts($1, 1) as position) as wanted,
     lateral (select exit_code from attempt where job_id = job and task_index = index and number = try
              offset 0) as found;

-- name: read_event_cursor
select position from event_cursor where reader = $1;

-- name: write_event_cursor
insert into event_cursor values ($1, $2) on conflict (reader) do update set position = $2;
