-- name: read_pools
select name, thousandths from pool order by name;

-- name: lock_pools
select name, thousandths from pool order by name for no key update;

-- name: read_pool_use
select pools, tasks
from (select queue_id, count(*) as tasks from claim where uses_pools group by queue_id) as held,
     queue_by_id(queue_id);

-- name: set_pool
insert into pool values ($1, $2) on conflict (name) do update set thousandths = $2;

-- name: remove_pool
delete from pool where name = $1 returning name;
