-- Partitions in batch jobs of the user's own (libhtcgrid/store/allocations.hpp).

-- name: add_allocation_site
-- It is no place to submit to, so it is hidden in the way that a removed site is.
insert into site (name, scheduler, cores, memory, amounts, is_removed) values ($1, $1, 0, 0, '', true)
on conflict (name) do nothing;

-- name: put_allocation
with changed as (
    update partition set command_sites = $4 where ended_at is null and site = $1 and secret_digest = $3 returning id),
added as (
    insert into partition (site, state, owner, secret_digest, command_sites, handle, nodes, is_reserved,
                           time_limit_us, ends_at)
    select $1, 'submitting', $2, $3, $4, $5, $6, true, $7, now() + $7::bigint * interval '1 microsecond'
    where not exists (select from changed) returning id)
select id from changed union all select id from added;

-- name: read_command_sites
select launcher.id, command_sites
from partition, lateral (select id from launcher where partition_id = partition.id and ended_at is null offset 0) as launcher
where ended_at is null and command_sites is not null;
