-- name: describe_server
select current_setting('server_version_num')::integer / 10000, current_setting('fsync')::boolean,
       current_setting('autovacuum')::boolean, current_setting('max_connections')::integer,
       coalesce(has_schema_privilege(current_schema(), 'create'), false),
       to_regclass('schema_version') is not null;

-- name: has_leader
select exists (select from leader where role = $1 and expires_at > now());
