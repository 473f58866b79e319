-- These facts of an attempt were only part of its detail, which is a sentence for people.
create type detail_code as enum ('node_drained', 'input_unreadable', 'bad_path', 'forbidden_path');

alter table attempt
    add submits_child_job boolean not null default false,
    add version           text,  -- the version in which the task ran, if that differs from the submitted one
    add stderr_path       bytea, -- the file that has the standard error of an attempt which has failed
    add detail_code       detail_code,
    add detail_path       bytea; -- the file or directory that kept the task from starting

update attempt
set submits_child_job = detail like 'it unfolded into %',
    stderr_path = convert_to(substring(detail from 'its standard error is in (.*)$'), 'UTF8')
where detail like 'it unfolded into %' or detail like '%its standard error is in %';

update attempt
set detail_code = case when detail like '%Permission denied%' then 'forbidden_path' else 'bad_path' end::detail_code,
    detail_path = convert_to(substring(detail from $$'([^']*)'$$), 'UTF8')
where reason = 'could_not_start' and detail ~ $$'[^']+'$$;
