-- What an attempt's detail says, in a form for programs (DetailCode in htcgrid/status.hpp).
create type detail_code as enum ('node_drained', 'input_unreadable', 'bad_path', 'forbidden_path');

alter table attempt
    add detail_code detail_code,
    add detail_path bytea; -- the file or directory that kept the task from starting

-- These details read "cannot VERB 'PATH': CAUSE", "'PATH': CAUSE" or "there is no program 'NAME' on the PATH".
with named as (
    select ctid as place,
           (regexp_match(detail, $$^(?:cannot [a-z ]+? |there is no program )??'(.*?)'(?:: | on the PATH)$$))[1] as path
    from attempt where reason = 'could_not_start')
update attempt
set detail_code = case when detail like '%: Permission denied%' then 'forbidden_path' else 'bad_path' end::detail_code,
    detail_path = convert_to(path, 'UTF8')
from named where attempt.ctid = place and path is not null;
