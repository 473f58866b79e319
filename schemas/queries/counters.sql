-- Figures for monitoring (libhtcgrid/store/counters.hpp).

-- name: add_to_counter
insert into counter values ($1, $2, $3) on conflict (name, label) do update set value = counter.value + $3;

-- name: read_counters
select name, label, sum(value)::bigint
from (select name, label, value from counter
      union all
      select 'attempts', coalesce(reason::text, 'done'), attempts from use_change where attempts > 0) as entries
group by name, label;

-- name: measure_longest_wait
select coalesce(-microseconds_until(min(submitted_at)), 0) from job
where ended_at is null and started_at is null and ready > 0;
