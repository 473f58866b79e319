-- name: offer_file
update file set offered_at = now() where owner = $1 and digest = $2 returning complete, stored_path;

-- name: open_file
-- An unfinished upload keeps the largest size that it has declared, since that much may have been stored.
insert into file (owner, digest, size) values ($1, $2, $3)
on conflict (owner, digest) do update
    set offered_at = now(), size = case when file.complete then file.size else greatest(file.size, excluded.size) end
returning id, complete;

-- name: put_piece
insert into file_piece values ($1, $2, $3)
on conflict (file_id, byte_offset) do update set data = excluded.data;

-- name: read_piece
select data from file_piece where file_id = $1 and byte_offset = $2;

-- name: complete_file
-- A role that has a file store may have begun the same upload there.
with surplus as (delete from file_piece where file_id = $1 and byte_offset >= greatest($2::bigint, 1))
update file set complete = true, stored_path = null, size = $2 where id = $1;

-- name: read_input_piece
-- A launcher gets a file only while it has a task of a job that uses it.
select size, (select data from file_piece where file_id = file.id and byte_offset = $4), stored_path
from (select id, size, stored_path from file where owner = (select owner from job where id = $2) and digest = $3
      offset 0) as file
where exists (select from job_file where job_id = $2 and file_id = file.id offset 0)
  and $2 = any (array(select job_id from claim where launcher_id = $1));

-- name: find_stored_file
select stored_path, complete from file where owner = $1 and digest = $2 and size = $3 and stored_path is not null;

-- name: set_stored_path
update file set stored_path = $2 where id = $1 and not complete;

-- name: complete_stored_file
update file set complete = true, offered_at = now(), size = $4
where owner = $1 and digest = $2 and stored_path = $3 returning id;

-- name: reopen_file
update file set complete = false where owner = $1 and digest = $2;

-- name: lock_digest
select pg_advisory_xact_lock(hashtext($1::text), hashtext($2::text));

-- name: drop_unfinished_file
with dropped as (
    delete from file where owner = $1 and digest = $2 and not complete
                       and not exists (select from job_file where file_id = file.id offset 0)
    returning stored_path)
insert into discarded_path select stored_path from dropped where stored_path is not null on conflict do nothing;

-- name: name_file
update file set digest = $2, size = $3, complete = true, offered_at = now()
where id = $1 and not exists (select from file as other where other.owner = file.owner and other.digest = $2);

-- name: read_own_piece
select (select data from file_piece where file_id = file.id and byte_offset = $3), stored_path
from file where owner = $1 and digest = $2 and complete;
