-- Shares (libhtcgrid/store/shares.hpp), and what has been used of them (libhtcgrid/store/share_use.hpp).

-- name: read_shares
-- With an owner $1, it leaves out the shares of other users.
select kind, name, weight, max_cores, max_gpus, max_stored, core_hours, array_to_string(members, ',')
from share where $1::text is null or kind <> 'user' or name in ($1, '*');

-- name: put_share
insert into share values ($1, $2, $3, $4, $5, $6, $7, $8)
on conflict (kind, name) do update
set (weight, max_cores, max_gpus, max_stored, core_hours, members) = ($3, $4, $5, $6, $7, $8);

-- name: remove_share
delete from share where kind = $1 and name = $2 returning name;

-- name: restart_budget
delete from budget_use
where kind = $1
  and (name = $2 or ($1 = 'user' and $2 = '*' and not exists (
      select from share where kind = 'user' and name = budget_use.name and core_hours is not null offset 0)));

-- name: note_membership
insert into membership
select $1, $2 where not exists (select from membership where owner = $1 and groups = $2::text[])
on conflict (owner) do update set groups = excluded.groups;

-- name: read_groups_of_owners
select owner, user_group from membership, group_of_owner(owner) where $1::text is null or owner = $1;

-- name: read_past_use
-- The core-seconds have decayed with the half-life $2, and are in thousandths.
select owner, project, sum(stored_bytes)::bigint, least(1000 * sum(seconds), 9e18)::bigint
from (select owner, project, stored_bytes, decayed(recent_core_seconds, at, $2) as seconds from use_total
      union all
      select owner, project, stored_bytes, core_seconds from use_change) as entries
where $1::text is null or owner = $1 group by owner, project;

-- name: read_running_use
-- It has a row for each queue that has claims, with its tasks, its cores, and the core-milliseconds that they may yet
-- come to. With $1 the rows of ended attempts follow, which have no tasks. One statement sees each attempt once.
select '', owner, project, amounts, (nodes * sum(tasks))::bigint, (nodes * sum(started))::bigint,
       sum(tasks * cores)::bigint, sum(started * cores)::bigint, least(1000 * sum(seconds * cores), 9e18)::bigint
from (select needs.id, owner, project, needs.amounts, nodes, tasks, started, cores_taken(needs, launcher.cores) as cores,
             greatest(age, tasks * time_limit_us / 1e6) as seconds
      from launcher,
           lateral (select queue_id, count(*) as tasks, count(started_at) as started,
                           case when $1 then extract(epoch from sum(now() - started_at)) end as age
                    from claim where launcher_id = launcher.id group by queue_id) as held,
           queue_by_id(queue_id) as needs
      where launcher.ended_at is null) as claims
group by id, owner, project, amounts, nodes
union all
select '', owner, project, '', 0, 0, 0, 0, (1000 * sum(core_seconds))::bigint from use_change where $1
group by owner, project
union all
select kind, name, '', '', 0, 0, 0, 0, (1000 * core_seconds)::bigint from budget_use where $1;

-- name: lock_limits
select pg_advisory_xact_lock(hashtext('htcgrid limits'));

-- name: lock_use_totals
select pg_advisory_xact_lock(hashtext('htcgrid use totals'));

-- name: sum_up_use_changes
with taken as (delete from use_change returning *),
sums as (select owner, project, sum(stored_bytes) as bytes, sum(core_seconds) as seconds from taken group by 1, 2),
totals as (
    insert into use_total select owner, project, bytes, seconds from sums
    on conflict (owner, project) do update
    set stored_bytes = use_total.stored_bytes + excluded.stored_bytes, at = now(),
        recent_core_seconds = decayed(use_total.recent_core_seconds, use_total.at, $1) + excluded.recent_core_seconds),
budgets as (
    insert into budget_use
    select kind, name, sum(seconds)
    from sums, group_of_owner(owner),
         lateral (values ('user', owner), ('group', user_group), ('project', project)) as holder (kind, name)
    where seconds > 0 and name <> '' group by kind, name
    on conflict (kind, name) do update set core_seconds = budget_use.core_seconds + excluded.core_seconds)
insert into counter
select 'attempts', coalesce(reason::text, 'done'), sum(attempts) from taken where attempts > 0 group by reason
on conflict (name, label) do update set value = counter.value + excluded.value;

-- name: find_storage_limit
-- Whether any share limits stored bytes, and whether the owner's file $2 is counted already with $3 bytes.
select exists (select from share where max_stored is not null),
       exists (select from file where owner = $1 and digest = $2 and (complete or size >= $3));
