-- name: lock_store_id
select store_id from installation for update;

-- name: set_store_id
update installation set store_id = $1;

-- name: discard_job_directories
insert into discarded_path select 'output/' || job from unnest($1::bigint[]) as job on conflict do nothing;

-- name: read_discarded_paths
select path from discarded_path order by path limit $1;

-- name: forget_discarded_paths
delete from discarded_path where path = any ($1::text[]);

-- name: find_purged_jobs
select wanted from unnest($1::bigint[]) as wanted where not exists (select from job where id = wanted offset 0);

-- name: find_claimed_attempts
-- Returns the positions of the attempts that the launcher $1 has.
select position
from (select unnest($2::bigint[]) as job, unnest($3::integer[]) as index, unnest($4::integer[]) as number,
             unnest($5::bigint[]) as token, generate_subscripts($2, 1) as position) as uploaded,
     claim_of($1, job, index, number, token);

-- name: add_uploaded_chunks
insert into output_chunk
select job, index, number, output_number, byte_offset, data, nullif(path, ''), case when path <> '' then size end
from (select unnest($2::bigint[]) as job, unnest($3::integer[]) as index, unnest($4::integer[]) as number,
             unnest($5::bigint[]) as token, unnest($6::integer[]) as output_number,
             unnest($7::bigint[]) as byte_offset, unnest($8::bytea[]) as data, unnest($9::text[]) as path,
             unnest($10::integer[]) as size) as uploaded,
     claim_of($1, job, index, number, token)
on conflict do nothing
returning job_id;

-- name: has_moved_items
select bool_or(has_moved_items) from installation;

-- name: note_moved_items
update installation set has_moved_items = true;

-- name: find_inputs_to_move
-- Returns the next $2 files after $1, and whether each is a large one in the database.
select id, digest, size, complete and stored_path is null and size > $3 from file where id > $1 order by id limit $2;

-- name: move_input
with pieces as (delete from file_piece where file_id = $1)
update file set stored_path = $2 where id = $1 returning id;

-- name: find_chunks_to_move
-- Returns the next $6 chunks, and whether each is a large one in the database. The description of a child job is
-- neither a stream nor an output file, and stays.
select job_id, task_index, attempt, output_number, byte_offset,
       octet_length(data) > $7 and (output_number <= 2 or exists (
           select from output_file where job_id = chunk.job_id and task_index = chunk.task_index
                                     and output_number = chunk.output_number and attempt = chunk.attempt offset 0))
from output_chunk as chunk
where (job_id, task_index, attempt, output_number, byte_offset) > ($1::bigint, $2::integer, $3::integer, $4::integer, $5::bigint)
order by job_id, task_index, attempt, output_number, byte_offset limit $6;

-- name: read_chunk_to_move
select data from output_chunk
where job_id = $1 and task_index = $2 and attempt = $3 and output_number = $4 and byte_offset = $5 and data <> '';

-- name: move_chunk
update output_chunk set data = '', stored_path = $6, stored_size = octet_length(data)
where job_id = $1 and task_index = $2 and attempt = $3 and output_number = $4 and byte_offset = $5;

-- name: has_file
select from file where id = $1;
