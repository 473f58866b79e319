-- The scripts and programs of an addition that has a key, sealed like those of a job.
alter table addition add sources bytea not null default '';
