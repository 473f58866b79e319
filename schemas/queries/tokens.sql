-- name: add_token
insert into token (owner, name, digest, expires_at)
select $1, $2, $3, now() + $4::bigint * interval '1 microsecond'
where (select count(*) from token where owner = $1) < $5
returning id, name, created_at, expires_at;

-- name: list_tokens
select id, name, created_at, expires_at from token where owner = $1 order by id;

-- name: remove_token
delete from token where owner = $1 and id = $2 returning id;

-- name: find_token
select owner, id, coalesce(expires_at <= now(), false) from token where digest = $1;
