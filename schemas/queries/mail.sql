-- Mail about the ends of jobs (libhtcgrid/store/mail.hpp).

-- name: add_mail
insert into job_mail (job_id, address) values ($1, $2);

-- name: make_mail_due
update job_mail set due_at = now(), tries = 0 where job_id = any ($1::bigint[]);

-- name: take_due_mail
-- The mail is put off by $1, so that another gateway sends it only if this one has failed to.
update job_mail set due_at = now() + $1::bigint * interval '1 microsecond', tries = tries + 1
where job_id = (select job_id from job_mail where due_at <= now() order by due_at limit 1 for update skip locked)
returning job_id, (select owner from job where id = job_id), address, tries;

-- name: finish_mail
-- If the job has ended again meanwhile, its tries are back at 0, and its new mail stays due.
update job_mail set due_at = null where job_id = $1 and tries = $2;
