-- name: add_forwarded_stream
insert into forwarded_stream (grid_job_id, job_id, stream, url, peer, follows,
                   task_index, attempt, output_number, byte_offset, skip)
values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: remove_forwarded_streams
with cleared as (update grid_job set lost_stream = null, loss = null where id = $1 and loss is not null)
delete from forwarded_stream where grid_job_id = $1;

-- name: read_forwarded_streams_with_new_output
select id, grid_job_id, (select owner from grid_job where id = grid_job_id), job_id, stream, url, peer, follows,
       task_index, attempt, output_number, byte_offset, skip, failures, microseconds_until(due_at)
from forwarded_stream where seen_version is distinct from (select version from job where id = job_id)
order by due_at;

-- name: has_forwarded_streams
select exists (select from forwarded_stream);

-- name: begin_sending_piece
-- If the last piece's outcome was never recorded, it is about to be sent again. The client is warned at the
-- job's end.
with began as (update forwarded_stream set is_sending = true where id = $1)
update grid_job
set lost_stream = (select stream from forwarded_stream where id = $1),
    loss = 'the gateway stopped in the middle, so a piece may have come twice; ''htcgrid cat'' has it whole'
where id = (select grid_job_id from forwarded_stream where id = $1 and is_sending);

-- name: note_forwarding_failure
update grid_job set lost_stream = forwarded_stream.stream, loss = $2
from forwarded_stream where forwarded_stream.id = $1 and grid_job.id = forwarded_stream.grid_job_id;

-- name: advance_forwarded_stream
update forwarded_stream
set (task_index, attempt, output_number, byte_offset, skip, seen_version) = ($2, $3, $4, $5, $6, $7),
                 failures = 0, due_at = now(), is_sending = false
where id = $1;

-- name: postpone_forwarded_stream
update forwarded_stream
set failures = failures + 1, due_at = now() + $2::bigint * interval '1 microsecond', is_sending = false
where id = $1;

-- name: end_forwarded_stream
with ended as (delete from forwarded_stream where id = $1 returning grid_job_id, stream)
update grid_job set lost_stream = (select stream from ended), loss = $2
where id = (select grid_job_id from ended) and $2::text is not null;

-- name: read_stream_bounds
select version, last_own_index from job where id = $1;

-- name: read_counted_attempt
select * from counted_attempt($1, $2);

-- name: read_captured_chunks
-- Returns the chunks of one attempt's stream that start before the offset $5.
select byte_offset, data, stored_path, stored_size from output_chunk
where job_id = $1 and task_index = $2 and attempt = $3 and output_number = $4 and byte_offset < $5
order by byte_offset;

-- name: read_stream_onwards
select task_index, attempt, output_number, byte_offset, data, stored_path, stored_size from stream_chunk
where job_id = $1 and stream = $2 and (task_index, attempt, output_number, byte_offset) >= ($3, $4, $5, $6)
  and task_index <= $7 and attempt = (select * from counted_attempt(job_id, task_index))
order by task_index, attempt, output_number, byte_offset limit $8;

-- name: read_stream_backwards
select task_index, attempt, output_number, byte_offset, data, stored_path, stored_size from stream_chunk
where job_id = $1 and stream = $2 and (task_index, attempt, output_number, byte_offset) < ($3, $4, $5, $6)
  and task_index >= 1 and attempt = (select * from counted_attempt(job_id, task_index))
order by task_index desc, attempt desc, output_number desc, byte_offset desc limit $7;

-- name: measure_stream
select coalesce(sum(coalesce(stored_size, octet_length(data))), 0) from stream_chunk
where job_id = $1 and stream = $2 and task_index between 1 and $3
  and attempt = (select * from counted_attempt(job_id, task_index));
