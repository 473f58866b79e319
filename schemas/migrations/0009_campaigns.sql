-- What the director of a campaign has last told of it (workflow/campaign_report.hpp).
create table campaign (
    job_id bigint primary key,
    report text not null  -- in JSON
);
