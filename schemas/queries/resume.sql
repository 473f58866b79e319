-- Taking the results of an earlier job (libhtcgrid/store/resume.hpp).

-- name: read_earlier_sources
select submitted_at, coalesce((select sources from job_spec where job_id = id), '') from job where id = $1;

-- name: read_whole_results
-- Returns the last attempt of each of the tasks, if it has succeeded and none of its output has been purged.
select index, number, started_at
from unnest($2::integer[]) as wanted (index),
     lateral (select * from attempt where job_id = $1 and task_index = index order by number desc limit 1) as last
where reason is null and started_at is not null
  and not exists (select from (select * from output_overflow where job_id = $1 and task_index = index offset 0) as rest
                  where attempt = number and (dropped > 0 or path <> '') offset 0)
  and not exists (select from (select * from output_file where job_id = $1 and task_index = index offset 0) as file
                  where size > 0 and not exists (
                      select from output_chunk where job_id = $1 and task_index = index and attempt = file.attempt
                                                 and output_number = file.output_number offset 0)
                  offset 0);

-- name: read_adding_tasks
select distinct adder_index from (select adder_index from addition where job_id = $1 offset 0) as found
where adder_index is not null;

-- name: read_edges_within_job
select parent_index, child_index
from (select * from dependency_by_child where child_job = $1 offset 0) as edge
where parent_job = $1 and parent_index >= 0;

-- name: read_last_end
select max(ended_at) from attempt where job_id = $1 and task_index between $2 and $3;

-- name: read_ends_of_successes
select task_index, ended_at from attempt where job_id = $1 and reason is null;

-- name: copy_results
-- The tasks $3 of job $1 get the attempts $5 of the tasks $4 of job $2. It returns the files in the store that the
-- copies need, each with the file that has its bytes.
with taken (index, earlier, number) as (select unnest($3::integer[]), unnest($4::integer[]), unnest($5::integer[])),
attempts as (
    insert into attempt
    select $1, index, 1, launcher_id, started_at, ended_at, reason, exit_code, signal, cpu_us, peak_memory,
           'taken from task ' || $2::bigint || '.' || earlier
    from taken, lateral (select * from attempt where job_id = $2 and task_index = earlier and number = taken.number
                         offset 0) as found),
files as (
    insert into output_file (job_id, task_index, attempt, output_number, name, size, executable, succeeded)
    select $1, index, 1, output_number, name, size, executable, succeeded
    from taken, lateral (select * from output_file where job_id = $2 and task_index = earlier offset 0) as found),
long_streams as (
    insert into output_overflow
    select $1, index, 1, output_number, host, path, size, dropped
    from taken, lateral (select * from output_overflow where job_id = $2 and task_index = earlier and attempt = number
                         offset 0) as found),
chunks as (
    select index, found.*, 'output/' || $1::bigint || '/' || index || '.1-' || md5(stored_path) as new_path
    from taken, lateral (select * from output_chunk where job_id = $2 and task_index = earlier and attempt = number
                         offset 0) as found),
copied as (
    insert into output_chunk select $1, index, 1, output_number, byte_offset, data, new_path, stored_size from chunks)
select distinct stored_path, new_path from chunks where stored_path is not null;
