-- The one path by which tasks change state (libhtcgrid/store/ledger.cpp).

-- name: lock_jobs
-- A child job that ends changes its workflow, which is older, and so must be locked first.
select id, owner, held, waiting, ready, running, done, failed, cancelled, claimed,
       has_retries, max_losses, max_failures, max_running, has_details, has_edges, has_dependents, runs, run_us,
       last_own_index, has_credentials, has_additions, has_task_groups, has_child_jobs, active_children,
       final_index, result, parent_job, parent_index, queue_id, priority, turn, openness, runs_once,
       has_parameters, has_revisions, has_mail
from job where id = any ($1::bigint[] || array(select parent_job from job where id = any ($1::bigint[])))
order by id for no key update;

-- name: lock_free_jobs
select id, owner, held, waiting, ready, running, done, failed, cancelled, claimed,
       has_retries, max_losses, max_failures, max_running, has_details, has_edges, has_dependents, runs, run_us,
       last_own_index, has_credentials, has_additions, has_task_groups, has_child_jobs, active_children,
       final_index, result, parent_job, parent_index, queue_id, priority, turn, openness, runs_once,
       has_parameters, has_revisions, has_mail
from job where id = any ($1::bigint[]) for no key update skip locked;

-- name: write_jobs
with announced as (
    insert into event (job_id, state) select unnest($16::bigint[]), unnest($17::task_state[]))
update job set
    held = new.held, waiting = new.waiting, ready = new.ready, running = new.running, done = new.done,
    failed = new.failed, cancelled = new.cancelled, claimed = new.claimed,
    has_dependents = new.has_dependents, runs = new.runs, run_us = new.run_us,
    has_child_jobs = new.has_child_jobs, result = new.result, active_children = new.active_children,
    has_edges = new.has_edges, openness = new.openness,
    version = version + new.has_visible_change::integer,
    -- A job that is last in line already keeps its turn. PostgreSQL then need not touch the row's indexes.
    turn = case when not new.was_served or turn = pg_sequence_last_value('job_turn') then turn
                else nextval('job_turn') end,
    started_at = coalesce(started_at, case when new.running + new.runs > 0 then now() end),
    ended_at = case when new.has_ended then coalesce(ended_at, clock_timestamp()) end
from (select unnest($1::bigint[]) as id, unnest($2::integer[]) as held, unnest($3::integer[]) as waiting,
             unnest($4::integer[]) as ready, unnest($5::integer[]) as running, unnest($6::integer[]) as done,
             unnest($7::integer[]) as failed, unnest($8::integer[]) as cancelled,
             unnest($9::integer[]) as claimed, unnest($10::boolean[]) as has_dependents,
             unnest($11::bigint[]) as runs, unnest($12::bigint[]) as run_us,
             unnest($13::boolean[]) as has_visible_change, unnest($14::boolean[]) as was_served,
             unnest($15::boolean[]) as has_ended, unnest($18::boolean[]) as has_child_jobs,
             unnest($19::integer[]) as result, unnest($20::integer[]) as active_children,
             unnest($21::boolean[]) as has_edges, unnest($22::openness[]) as openness) as new,
     lateral (select ctid from job where id = new.id offset 0) as found
where job.ctid = found.ctid;

-- name: write_task_groups
with sums as (
    select found.ctid as place, job, throttle, live, claimed, active_children, runs, run_us, was_served
    from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as group_number,
                 unnest($3::integer[]) as live, unnest($4::integer[]) as claimed,
                 unnest($5::integer[]) as active_children, unnest($6::bigint[]) as runs,
                 unnest($7::bigint[]) as run_us, unnest($8::boolean[]) as was_served) as change,
         lateral (select ctid, throttle from task_group where job_id = job and number = group_number offset 0) as found),
throttles as (
    update throttle set used = used + more
    from (select job, throttle, sum(claimed + active_children) as more from sums where throttle is not null
          group by job, throttle) as change,
         lateral (select ctid from throttle where job_id = job and number = change.throttle offset 0) as found
    where throttle.ctid = found.ctid and more <> 0)
update task_group
set live = task_group.live + sums.live, claimed = task_group.claimed + sums.claimed,
    runs = task_group.runs + sums.runs, run_us = least(task_group.run_us::numeric + sums.run_us, 9e18),
    turn = case when was_served then nextval('job_turn') else turn end
from sums where task_group.ctid = sums.place;

-- name: write_spans
with announced as (
    insert into event (job_id, first_index, last_index, step, state, reason, attempt)
    select unnest($13::bigint[]), unnest($14::integer[]), unnest($15::integer[]), unnest($16::integer[]),
           unnest($17::task_state[]), unnest($18::end_reason[]), unnest($19::integer[]))
insert into task_span (job_id, first_index, last_index, step, state, reason,
                       attempts, failures, losses, interruptions, retries, group_number)
select unnest($1::bigint[]), unnest($2::integer[]), unnest($3::integer[]), unnest($4::integer[]),
       unnest($5::task_state[]), unnest($6::end_reason[]), unnest($7::integer[]), unnest($8::integer[]),
       unnest($9::integer[]), unnest($10::integer[]), unnest($11::integer[]), unnest($12::integer[]);

-- name: take_spans_in_state
delete from task_span where ctid = any (array(
    select place
    from (select place, first_index from span_by_state
          where job_id = $1 and state = $2 and last_index > $3 order by last_index limit $4) as head
    where first_index <= $5::integer))
returning job_id, first_index, last_index, step, state, reason, attempts, failures, losses, interruptions,
          retries, group_number, (select gate from gate_of_task(job_id, last_index));

-- name: take_spans_around
delete from task_span where ctid = any (array(
    select span.ctid
    from unnest($2::integer[]) as wanted (index),
         lateral (select ctid, first_index from task_span
                  where job_id = $1 and last_index >= wanted.index order by last_index limit 1) as span
    where span.first_index <= wanted.index))
returning job_id, first_index, last_index, step, state, reason, attempts, failures, losses, interruptions,
          retries, group_number, (select gate from gate_of_task(job_id, last_index));

-- name: take_ready_spans
-- Takes from each job or task group the fewest leading spans that hold the wanted number of tasks.
delete from task_span where ctid = any (array(
    select place
    from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as number,
                 unnest($3::integer[]) as count) as wanted,
         lateral (select place, sum(size) over (order by last_index) - size as tasks_before
                  from ((select place, last_index, (last_index - first_index) / step + 1 as size from span_by_state
                         where wanted.number = 0 and job_id = wanted.job and state = 'ready'
                         order by last_index limit wanted.count)
                        union all
                        (select place, last_index, (last_index - first_index) / step + 1 from ready_span_by_group
                         where wanted.number > 0 and job_id = wanted.job and group_number = wanted.number
                         order by last_index limit wanted.count)) as sized) as head
    where tasks_before < wanted.count))
returning job_id, first_index, last_index, step, state, reason, attempts, failures, losses, interruptions,
          retries, group_number;

-- name: move_gates
-- Returns the children whose states are still to be revised.
with moved as (
    update dependency set gate = gate_of_edge(parent.gate, is_lenient, needs_failure)
    from (select unnest($1::bigint[]) as job, unnest($2::integer[]) as first, unnest($3::integer[]) as last,
                 unnest($4::gate[]) as gate, unnest($5::boolean[]) as is_passed_on) as parent,
         lateral (select ctid from dependency
                  where parent_job = parent.job and parent_index between parent.first and parent.last
                    and gate <> gate_of_edge(parent.gate, is_lenient, needs_failure) offset 0) as found
    where dependency.ctid = found.ctid
    returning child_job, child_index, dependency.gate, is_passed_on and child_job = parent.job as is_passed_on)
select child_job, child_index, gate from moved where child_index = -1 or not is_passed_on;

-- name: read_edges_below
-- Returns every edge into the first $3 of the tasks $2 and their descendants, each with the gate of the whole job.
-- A parent in another job has the index -1.
with recursive below (index) as (
    select unnest($2::integer[])
    union
    select child_index
    from below, lateral (select child_index from dependency
                         where parent_job = $1 and parent_index = below.index and child_job = $1
                         offset 0) as children)
select edge.*, (select gate from gate_of_task($1, -1))
from (select index from below limit $3) as below,
     lateral (select case when parent_job = $1 then parent_index else -1 end, child_index, gate, is_lenient
              from dependency_by_child where child_job = $1 and child_index = below.index offset 0) as edge;

-- name: set_pending_actions
-- A cancel overrides any other pending action, and is final. Only a hold can be withdrawn.
update claim set pending_action = $4::pending_action
where job_id = $1 and task_index between $2 and $3
  and case when $4::pending_action is null then pending_action = 'hold'
           when $4::pending_action = 'hold' then pending_action is null
           else pending_action is null or (pending_action <> 'cancel' and pending_action <> $4::pending_action) end
returning started_at is not null;

-- name: add_unrevised_tasks
insert into unrevised_task select $1, unnest($2::integer[]) on conflict do nothing;

-- name: find_job_with_unrevised_tasks
select job_id from unrevised_task order by job_id limit 1;

-- name: take_unrevised_tasks
-- Leaves out the tasks whose gates a retry has mended meanwhile.
with taken as (
    delete from unrevised_task where ctid = any (array(
        select ctid from unrevised_task where job_id = $1 order by task_index limit $2))
    returning task_index)
select task_index from taken where (select gate from gate_of_task($1, task_index)) = 'broken';
