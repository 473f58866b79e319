-- name: measure_output
-- How much the newest attempt of each task has printed.
select task_index, attempt, coalesce(out_size, 0), coalesce(err_size, 0)
from (select task_index, attempt,
             sum(coalesce(stored_size, octet_length(data))) filter (where output_number = 1) as out_size,
             sum(coalesce(stored_size, octet_length(data))) filter (where output_number = 2) as err_size
      from output_chunk
      where job_id = $1 and task_index between $2 and $3 and output_number <= 2
      group by task_index, attempt order by task_index, attempt) as printed
where attempt = coalesce(
    (select claim.attempt - (started_at is null)::integer from claim
     where job_id = $1 and claim.task_index = printed.task_index),
    (select attempts from task_span where job_id = $1 and last_index >= printed.task_index
     order by last_index limit 1))
order by task_index limit $4;

-- name: read_output
-- Returns the chunks that overlap each range of bytes. No chunk is larger than $7.
select position, found.*
from (select unnest($2::integer[]) as index, unnest($3::integer[]) as number, unnest($4::integer[]) as output,
             unnest($5::bigint[]) as first_byte, unnest($6::bigint[]) as end_byte,
             generate_subscripts($2, 1) as position) as wanted,
     lateral (select byte_offset, data, stored_path, stored_size from output_chunk
              where job_id = $1 and task_index = index and attempt = number and output_number = output
                and byte_offset > first_byte - $7::bigint and byte_offset < end_byte
                and byte_offset + coalesce(stored_size, octet_length(data)) > first_byte offset 0) as found
order by position, byte_offset;

-- name: read_overflows
select position, found.*
from (select unnest($2::integer[]) as index, unnest($3::integer[]) as number,
             generate_subscripts($2, 1) as position) as wanted,
     lateral (select output_number, host, path, size, dropped from output_overflow
              where job_id = $1 and task_index = index and attempt = number offset 0) as found
order by position, output_number;

-- name: list_output_files
select task_index, attempt, output_number, name, size, executable, succeeded from output_file
where job_id = $1 and (task_index, output_number) >= ($2, $3) and task_index <= $4 and not (delivered and $5)
order by task_index, output_number limit $6;

-- name: read_stream_overflows
-- Returns the long output of the stream $2 of the tasks up to $3.
select output_number, host, path, size, dropped from output_overflow
where job_id = $1 and task_index between 1 and $3 and output_number = $2;

-- name: restart_expiry
-- A child job expires with its workflow, so the time is set on the outermost job.
with recursive above (id, parent) as (
    select id, parent_job from job where id = $1
    union all
    select parent, (select parent_job from job where job.id = above.parent) from above where parent is not null)
update job set kept_from = now() where id = (select id from above where parent is null);

-- name: mark_stream_delivered
with streams as (update output_overflow set delivered = true where job_id = $1 and output_number = $3)
update output_file set delivered = true where job_id = $1 and name = any ($2::bytea[]);

-- name: mark_overflows_delivered
update output_overflow set delivered = true where ctid = any (array(
    select found.ctid
    from (select unnest($2::integer[]) as index, unnest($3::integer[]) as number,
                 unnest($4::integer[]) as output_number) as fetched,
         lateral (select ctid from output_overflow
                  where job_id = $1 and task_index = index and attempt = number
                    and output_number = fetched.output_number offset 0) as found));

-- name: relocate_overflows
-- Long output that is named like one of the files $3, but recorded elsewhere, is now in the directory $4 on
-- the host $5.
update output_overflow
set host = $5, path = $4::bytea || convert_to(substring(encode(path, 'escape') from '[^/]*$'), 'UTF8')
where ctid = any (array(
    select found.ctid
    from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as index,
                 unnest($3::bytea[]) as name) as file,
         lateral (select ctid, path from output_overflow where job_id = job and task_index = index offset 0) as found
    where substring(found.path from length(found.path) - length(name)) = '/'::bytea || name
      and found.path <> $4::bytea || name));

-- name: mark_delivered
update output_file set delivered = true where ctid = any (array(
    select found.ctid
    from (select unnest($2::integer[]) as index, unnest($3::integer[]) as number,
                 unnest($4::integer[]) as output_number) as fetched,
         lateral (select ctid from output_file
                  where job_id = $1 and task_index = index and output_number = fetched.output_number
                    and attempt = number offset 0) as found));

-- name: find_next_index_of_open_job
select next from job,
     lateral (select greatest($2::integer, (select max(last_index)::bigint + 1 from task_span where job_id = $1))) as free (next)
where id = $1 and openness in ('open', 'held') and next <= $3::integer;

-- name: forget_output_file
delete from output_file where job_id = $1 and task_index = $2 and name = $3;

-- name: find_output_file
select attempt, output_number, size from output_file where job_id = $1 and task_index = $2 and name = $3 limit 1;

-- name: measure_errors
select position, size
from (select unnest($2::integer[]) as index, unnest($3::integer[]) as number,
             generate_subscripts($2, 1) as position) as wanted,
     lateral (select byte_offset + coalesce(stored_size, octet_length(data)) as size from output_chunk
              where job_id = $1 and task_index = index and attempt = number and output_number = 2
              order by byte_offset desc limit 1) as found;
