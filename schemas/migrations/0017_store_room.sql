-- The file is the inline input of this task, and nothing else in the job uses it. It goes when the task is purged.
alter table job_file add only_task integer;

-- A file that has been offered again since then may be on its way to another job.
alter table job_file add attached_at timestamptz;
alter table job_file alter attached_at set default now();

-- Whether the large items that the database had before its file store have all been moved there.
alter table installation add has_moved_items boolean not null default false;
