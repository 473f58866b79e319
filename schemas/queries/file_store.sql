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
from unnest($2::bigint[], $3::integer[], $4::integer[], $5::bigint[]) with ordinality
         as uploaded (job, index, number, token, position),
     claim_of($1, job, index, number, token);

-- name: add_uploaded_chunks
insert into output_chunk
select job, index, number, output_number, byte_offset, data, nullif(path, ''), case when path <> '' then size end
from unnest($2::bigint[], $3::integer[], $4::integer[], $5::bigint[], $6::integer[], $7::bigint[], $8::bytea[],
            $9::text[], $10::integer[])
         as uploaded (job, index, number, token, output_number, byte_offset, data, path, size),
     claim_of($1, job, index, number, token)
on conflict do nothing
returning job_id;
