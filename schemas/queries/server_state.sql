-- name: describe_server
select current_setting('server_version_num')::integer / 10000, current_setting('fsync')::boolean,
       current_setting('autovacuum')::boolean, current_setting('max_connections')::integer,
       coalesce(has_schema_privilege(current_schema(), 'create'), false),
       to_regclass('schema_version') is not null;

-- name: has_leader
select exists (select from leader where role = $1 and expires_at > now());

-- name: probe_backend
select coalesce(wait_event_type = 'Client', false) from pg_stat_get_activity($1::integer)
where coalesce(extract(epoch from backend_start)::text, '') = $2;

-- name: terminate_backend
select pg_terminate_backend(pid) from pg_stat_get_activity($1::integer)
where extract(epoch from backend_start)::text = $2;

-- name: set_application_name
select set_config('application_name', $1, false);

-- name: list_active_services
-- Lists the connections that have begun or ended a statement within $1. Another role's times are hidden, so
-- its connections always count.
select application_name from pg_stat_get_activity(null)
where datid = (select oid from pg_database where datname = current_database()) and application_name like 'htcgrid %'
  and coalesce(-microseconds_until(state_change) < $1, true);

-- name: measure_table_space
-- The bytes that the tables of long values had free at their last vacuum, or fewer. A page holds four full rows.
select coalesce(sum(greatest(relpages - reltuples / 4, 0)) * current_setting('block_size')::integer, 0)::bigint
from pg_class where relkind = 't' and reltuples >= 0;
