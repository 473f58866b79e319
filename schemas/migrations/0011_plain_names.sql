-- Renames only. No data or behaviour changes. Views and "begin atomic" functions follow a rename, but the
-- columns of a view keep their own names. The one function with a string body, counted_attempt, uses none of
-- these names.

-- A hold or cancel that takes effect when a launcher gives the task up.
alter type wish rename to pending_action;
alter table claim rename wish to pending_action;
alter view wished_claim rename to claim_with_pending_action;
alter view claim_with_pending_action rename wish to pending_action;

-- The pause in submitting after the partitions of a partition group have failed at a site.
alter table setback rename to submit_backoff;
alter table submit_backoff rename in_a_row to consecutive_failures;
alter table submit_backoff rename constraint setback_pkey to submit_backoff_pkey;
alter table submit_backoff rename constraint setback_site_fkey to submit_backoff_site_fkey;
alter table submit_backoff rename constraint setback_partition_id_fkey to submit_backoff_partition_id_fkey;
alter view open_setback rename to active_submit_backoff;
alter view active_submit_backoff rename in_a_row to consecutive_failures;

-- How long a program's tasks have recently taken at a site.
alter table pace rename to run_time_estimate;
alter table run_time_estimate rename constraint pace_pkey to run_time_estimate_pkey;
alter table run_time_estimate rename constraint pace_site_fkey to run_time_estimate_site_fkey;

-- An upper bound on each owner's unfinished tasks. They are counted exactly only when it passes the quota.
alter table task_tally rename to task_quota_counter;
alter table task_quota_counter rename constraint task_tally_pkey to task_quota_counter_pkey;

-- The protocol through which a grid job was submitted.
alter type grid_door rename to grid_protocol;
alter table grid_job rename door to protocol;

-- Tasks of one job that ask for the same resources and have the same priority.
alter table lane rename to task_group;
alter table task_group rename constraint lane_pkey to task_group_pkey;
alter table task_group rename constraint lane_check to task_group_check;
alter table task_group rename constraint lane_max_running_check to task_group_max_running_check;
alter index lane_runnable rename to task_group_runnable;
alter table job rename has_lanes to has_task_groups;

-- A DAG node that waits for its child job, or for the pause of a deferred script to end.
alter table part rename to child_job;
alter table child_job rename part_job to submitted_job;
-- Once a row is consumed, the node starts from its beginning and is not given the row's result.
alter table child_job rename is_spent to is_consumed;
alter table child_job rename constraint part_pkey to child_job_pkey;
alter index part_due rename to child_job_due;
alter table job rename has_parts to has_child_jobs;
-- The number of DAG nodes that wait for a child job. They count towards max_running.
alter table job rename parked to active_children;
alter table task_group rename parked to active_children;
-- Whether an edge in the table dependency has this job, or one of its tasks, as its parent.
alter table job rename has_children to has_dependents;

-- Output 1 is standard output, 2 is standard error, and later numbers are rows of output_file.
alter table output_chunk rename part to output_number;
alter table output_overflow rename part to output_number;
alter table output_file rename part to output_number;
alter table relay rename part to output_number;
alter view stream_chunk rename part to output_number;

alter function queue_at rename to queue_by_id;
alter function gate_at rename to gate_of_task;
alter function load_after rename to load_since;
alter table campaign rename to job_report;
alter index campaign_pkey rename to job_report_pkey;
