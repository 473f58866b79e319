-- A failure reaches a large graph in several transactions. The gates of these tasks have broken, and the tasks are
-- still to be cancelled (libhtcgrid/store/consequences.cpp).
create table unrevised_task (
    job_id     bigint not null,
    task_index integer not null,
    primary key (job_id, task_index)
);

-- What a job has asked for, if its queue has a rounded request (libhtcgrid/store/admission.cpp).
alter table job add asked_memory bigint, add asked_time_us bigint;
