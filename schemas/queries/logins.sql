-- name: add_login
-- The login lasts for $5, and no longer than the token with the digest $6.
insert into login (owner, digest, is_remote, token_id, expires_at, ends_at, subject, project)
select $1, $2, $3, token.id, least(now() + $4::bigint * interval '1 microsecond', term.ends_at), term.ends_at, $7, $8
from (values (true)) as always
left join lateral (select id, expires_at from token where digest = $6 offset 0) as token on true,
     lateral (values (least(now() + $5::bigint * interval '1 microsecond', token.expires_at))) as term (ends_at)
where $6::text is null or token.id is not null
returning expires_at;

-- name: trim_logins
delete from login
where owner = $1
  and (expires_at <= now()
       or created_at <= (select created_at from login where owner = $1 and expires_at > now()
                         order by created_at desc offset $2 limit 1));

-- name: open_login
update login set digest = $2, is_opened = true, expires_at = ends_at
where digest = $1 and is_remote = $3 and not is_opened and expires_at > now()
returning owner, expires_at;

-- name: find_login
select owner, id, subject, project from login where digest = $1 and is_remote = $2 and is_opened and expires_at > now();

-- name: remove_login
delete from login where digest = $1;

-- name: remove_logins
delete from login where owner = $1;
