-- An edge that needs a failure opens when its parent has failed or was cancelled, and breaks when that is done.
alter table dependency add needs_failure boolean not null default false;
create or replace view dependency_by_child as
    select ctid as place, parent_job, parent_index, child_job + 0 as child_job, child_index + 0 as child_index,
           gate, is_lenient, needs_failure
    from dependency;

-- The gate of an edge, given what its parent's state would make of an ordinary edge.
create function gate_of_edge(parent gate, is_lenient boolean, needs_failure boolean) returns gate
language sql immutable
return case when parent = 'closed' then parent
            when is_lenient or needs_failure = (parent = 'broken') then 'open'::gate
            else 'broken'::gate end;

-- A task of such a job fails if it is interrupted.
alter table job add runs_once boolean not null default false;
