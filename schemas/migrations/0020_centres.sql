-- What computing centres need: a job's QOS, constraint and reservation, what a scheduler has told us of its
-- queue, and launchers in a batch job of the user's own.

-- These hold the text of SchedulerOptions. Tasks run only in a partition that has the same.
alter table queue add scheduler_options text not null default '';
alter table partition add scheduler_options text not null default '';
update queue set scheduler_options = E'\n\n' || reservation
from gang_member where queue_id = queue.id and reservation is not null;
update partition set scheduler_options = E'\n\n' || reservation where reservation is not null;
alter table gang_member drop reservation;
alter table partition drop reservation;

drop index queue_by_request;
create unique index queue_by_request
    on queue (owner, project, site, mode, cpus, memory, time_limit_us, ranks,
              md5(amounts || ' ' || pools || ' ' || scheduler_options))
    where placement = 'packed';

-- It is as before, but for the new column.
create or replace function queue_by_id(wanted bigint) returns setof queue language sql stable
begin atomic
    select * from queue where id = wanted offset 0;
end;

-- In a batch job of the user's own, this lists the sites of the commands that run there.
alter table partition add command_sites text;

alter table site
    add rules   text,  -- the JSON of QueueRules
    add example text;  -- the JSON of SiteExample

drop view active_submit_backoff;
alter table submit_backoff
    add scheduler_options  text not null default '',
    add wasted_allocations integer not null default 0,
    drop constraint submit_backoff_pkey;
create unique index submit_backoff_by_group on submit_backoff (site, owner, project, queue_id, md5(scheduler_options));

-- A backoff ends when a later partition of its group works, or one of `htcgrid site test`. It is also forgotten
-- after a day, unless it has wasted so many allocations that its group is suspended.
create view active_submit_backoff as
    select * from (select *, wasted_allocations >= 5 as is_suspended from submit_backoff) as backoff
    where (at > now() - interval '1 day' or is_suspended) and not exists (
        select from partition as later
        where later.started_at > backoff.at and later.site = backoff.site and not later.has_failed
          and coalesce(later.owner, '') = backoff.owner and coalesce(later.project, '') = backoff.project
          and (backoff.queue_id in (0, later.queue_id) and later.scheduler_options = backoff.scheduler_options
               or (select placement = 'trial' from queue where id = later.queue_id))
          and exists (select from launcher
                      where partition_id = later.id
                        and (later.tag is null
                             or -microseconds_until(later.started_at) > least(60000000, later.time_limit_us / 2)
                             or exists (select from usage where launcher_id = launcher.id and tasks > 0))));
