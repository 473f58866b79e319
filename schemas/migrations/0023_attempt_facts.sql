-- These facts of an attempt were only part of its detail, which is a sentence for people.
alter table attempt
    add submits_child_job boolean not null default false,
    add version           text,  -- the version in which the task ran, if that differs from the submitted one
    add stderr_path       bytea; -- the file that has the standard error of an attempt which has failed

update attempt
set submits_child_job = detail like 'it unfolded into %',
    stderr_path = convert_to(substring(detail from 'its standard error is in (.*)$'), 'UTF8')
where detail like 'it unfolded into %' or detail like '%its standard error is in %';
