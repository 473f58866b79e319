-- name: read_usage
-- A partition is charged to its group, and what its tasks used is taken off that to give its idle time.
-- Nobody is charged for this machine's own idle cores.
with chosen as materialized (
    select id, site <> 'local' as is_charged, coalesce(owner, '') as payer, coalesce(project, '') as account,
           core_seconds_charged(partition) as charged
    from partition
    where (ended_at is null or ended_at >= from_microseconds($2)) and $3 in ('', site)
      and ($1::text is null or coalesce(owner, $1) = $1)),
used as materialized (
    select chosen.*, consumed.*
    from chosen join launcher on partition_id = chosen.id,
         lateral (select owner, project, tasks, core_seconds from usage where launcher_id = launcher.id
                  union all
                  select owner, project, 0, extract(epoch from now() - started_at) * cores_taken(needs, cores)
                  from claim, queue_by_id(claim.queue_id) as needs
                  where launcher_id = launcher.id and started_at is not null offset 0) as consumed),
idle as (
    select payer, account, sum(seconds) as seconds
    from (select id, payer, account, charged as seconds from chosen where is_charged
          union all
          select id, payer, account, -core_seconds from used where is_charged) as entries
    group by id, payer, account)
select owner, project, sum(tasks)::bigint, least(1000 * sum(busy), 9e18)::bigint,
       least(1000 * sum(unused), 9e18)::bigint
from (select owner, project, tasks, core_seconds as busy, 0 as unused from used
      union all
      select payer, account, 0, 0, seconds from idle where seconds > 0) as entries
where $1::text is null or owner = $1
group by owner, project order by owner, project;
