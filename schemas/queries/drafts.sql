-- Drafts of the status page's forms (server/store/drafts.hpp).

-- name: put_draft
insert into draft values ($1, $2, $3) on conflict (owner, form) do update set sealed = excluded.sealed;

-- name: read_draft
select sealed from draft where owner = $1 and form = $2;
