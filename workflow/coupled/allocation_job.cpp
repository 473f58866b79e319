#include "workflow/coupled/allocation_job.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "workflow/coupled/launch.hpp"

namespace htcgrid::workflow {

void check_allocation_job(const JobDescription& job, std::span<const SiteInfo> sites) {
    const auto site = std::ranges::find(sites, job.site, &SiteInfo::name);
    if (site == sites.end() || !site->definition)
        refuse("there is no batch site {}: 'htcgrid site list' shows the sites", quote(job.site));
    const bool is_too_long = job.resources.time > site->longest_task().value_or(job.resources.time);
    if (const auto unmet = unmet_requirement(*site, {.resources = job.resources, .own_allocation = true}))
        refuse("{}{}", *unmet, is_too_long ? "; lower --time, or raise the site's" : "");
}

api::Submitted submit_allocation_job(api::Gateway& gateway, const AllocationJob& request) {
    JobDescription job = request.job;
    const SiteInfo site{.name = std::exchange(job.site, {})};
    const ComponentPlacement placement{&site, std::exchange(job.resources, {})};
    Component script{
        .name = fs::path{request.script}.stem(), .program = "/bin/bash", .arguments = {request.script}};
    std::ranges::copy(request.arguments, std::back_inserter(script.arguments));
    add_components(job, {.coupling = {.timeout = limits::time}, .components = {script}}, {&placement, 1});
    for (const auto& file : request.files) {
        const auto piece_at = [&](std::int64_t offset) {
            return file.second.substr(offset, limits::file_piece_bytes);
        };
        job.tasks.front().inputs.push_back({file.first, api::upload_pieces(gateway, piece_at, file.first)});
    }
    // A campaign must find its allocation by the key even if its description has been edited meanwhile.
    job.tasks_digest = request.script;
    return gateway.submit(std::move(job));
}

std::vector<JobStatus> live_jobs_with_key_prefix(api::Gateway& gateway, std::string_view prefix) {
    std::vector<JobStatus> found;
    for (auto page = gateway.list({}, limits::page_rows, true); !page.empty();
         page = gateway.list(page.back().id, limits::page_rows, true)) {
        std::ranges::copy_if(page, std::back_inserter(found),
                             [&](const JobStatus& job) { return job.key.starts_with(prefix); });
    }
    return found;
}

bool has_key_prefix(api::Gateway& gateway, JobId job, std::string_view prefix) {
    try {
        return gateway.status(job).key.starts_with(prefix);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
        return false;
    }
}

TaskOutput output_so_far(api::Gateway& gateway, JobId job) {
    OutputPage page = gateway.output(job, {.unfinished = true});
    return page.tasks.empty() ? TaskOutput{} : std::move(page.tasks.front());
}

void cancel_unless_purged(api::Gateway& gateway, JobId job) {
    try {
        gateway.act({job}, "cancel");
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
    }
}

}  // namespace htcgrid::workflow
