-- Everybody's tokens, tickets, logins and assignments of pool accounts (libhtcgrid/store/access.hpp).

-- name: list_access
select * from (
    select 'token' as kind, id, owner, name, created_at, expires_at from token
    union all
    select 'ticket', id, owner, '', created_at, ends_at from partition
    where ended_at is null and site = 'manual' and owner is not null
    union all
    select 'login', id, owner, subject, created_at, expires_at from login where expires_at > now()
    union all
    select 'assignment', id, account, subject, created_at, null from account_assignment) as listed
where $1::text is null or owner = $1 order by owner, kind desc, id;

-- name: remove_login_by_id
delete from login where owner = $1 and id = $2;
