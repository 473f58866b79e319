-- name: put_site
insert into site values ($1, $2, $3, $4, $5, $6)
on conflict (name) do update set (scheduler, cores, memory, gpus, time_limit_us) = ($2, $3, $4, $5, $6);

-- name: read_sites
select name, scheduler, cores, memory, gpus, time_limit_us from site order by name;

-- name: read_hand_started_nodes
-- Their site says nothing of their size, so the launchers themselves are asked.
select distinct site, owner, project, mode, launcher.cores, launcher.memory, launcher.gpus,
       microseconds_until(ends_at)
from launcher join partition on partition.id = partition_id join site on site.name = partition.site
where launcher.ended_at is null and site.cores = 0;

-- name: add_partition
insert into partition (site, state, secret_digest, owner, project, mode, ends_at)
values ($1, 'submitting', $2, $3, $4, $5, now() + $6::bigint * interval '1 microsecond')
returning id;

-- name: note_partition_handle
update partition set handle = $2, state = case state when 'submitting' then 'queued' else state end
where id = $1;

-- name: drain_partition
update partition set state = 'draining' where id = $1 and state <> 'ended';

-- name: end_partition
update partition set state = 'ended', ended_at = now(), note = $2 where id = $1 and state <> 'ended';

-- name: read_live_partitions
select id, site, state, coalesce(handle, ''), exists (select from launcher where partition_id = partition.id),
       -microseconds_until(created_at), microseconds_until(ends_at)
from partition where ended_at is null order by id;

-- name: read_recent_failures
-- A site's newest partitions that ended, back to the last one that a launcher joined.
select coalesce(note, ''), -microseconds_until(ended_at)
from (select *, bool_or(was_joined) over (order by id desc) as mended
      from (select id, note, ended_at,
                   exists (select from launcher where partition_id = partition.id) as was_joined
            from partition where site = $1 order by id desc limit 16) as recent) as judged
where not mended and ended_at is not null order by id desc;
