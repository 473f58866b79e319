-- name: read_schema_version
select coalesce(max(version), 0) from schema_version;

-- name: add_schema_version
insert into schema_version (version) values ($1);

-- name: send_hint
select pg_notify('htcgrid', $1);
