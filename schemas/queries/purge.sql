-- name: purge_output
with chunks as (delete from output_chunk where job_id = $1 and task_index between $2 and $3),
     files as (delete from output_file where job_id = $1 and task_index between $2 and $3)
delete from output_overflow where job_id = $1 and task_index between $2 and $3
returning part, host, path, size, dropped;

-- name: purge_job
-- Edges to its children stay, so that a child of a failed job does not become ready.
with spans as (delete from task_span where job_id = $1),
     details as (delete from task_detail where job_id = $1),
     lanes as (delete from lane where job_id = $1),
     parts as (delete from part where job_id = $1),
     attempts as (delete from attempt where job_id = $1),
     events as (delete from event where job_id = $1),
     edges as (delete from dependency
               where ctid = any (array(select place from dependency_by_child where child_job = $1))),
     command as (delete from job_command where job_id = $1),
     uses as (delete from job_file
              where ctid = any (array(select place from job_file_by_job where job_id = $1)) returning file_id),
     purged as (delete from job where id = $1 returning submitted_at, queue_id),
     own_queue as (delete from queue where id = (select queue_id from purged) and placement <> 'packed')
select file_id, submitted_at from uses, purged;

-- name: purge_files
-- A file that was offered again after the purged job came in may be on its way to another.
delete from file where id = any (array(
    select id from file
    where owner = $1
      and ((id = any ($2::bigint[]) and offered_at <= from_microseconds($3))
           or offered_at < now() - interval '1 day')
      and not exists (select from job_file where file_id = file.id offset 0)
    for update skip locked));
