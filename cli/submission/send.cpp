// Completes a submission with what needs the gateway (parents, site and uploads), and sends it.
#include <fnmatch.h>

#include <map>

#include "cli/display/terminal.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "cli/gateway/targets.hpp"
#include "cli/submission/submission.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/outputs_of_parents.hpp"
#include "libhtcgrid/client/sources.hpp"
#include "libhtcgrid/client/transfer.hpp"

namespace htcgrid::cli {
namespace {

void add_parents(api::Gateway& gateway, const std::vector<std::string>& lists, std::vector<Target>& parents) {
    for (const std::string& list : lists) {
        for (const std::string_view parent : split(list, ','))
            std::ranges::copy(resolve_targets(gateway, parent), std::back_inserter(parents));
    }
}

JobId whole_job_of(const Target& target, std::string_view option) {
    if (target.index) refuse("{} takes a job, and {} is a task", option, to_string(target));
    return target.job;
}

void add_parents_by_name(api::Gateway& gateway, Submission& submission) {
    if (submission.after_names.empty()) return;
    for (auto page = gateway.list(std::nullopt, limits::page_rows, true); !page.empty();
         page = gateway.list(page.back().id, limits::page_rows, true)) {
        for (const JobStatus& job : page) {
            const auto matches = [&](const std::string& name) {
                return ::fnmatch(name.c_str(), job.name.c_str(), 0) == 0;
            };
            if (std::ranges::any_of(submission.after_names, matches))
                submission.job.after_any.push_back({job.id});
        }
    }
}

}  // namespace

api::OutputReaders output_readers_of(const Submission& submission) {
    return {submission.job, [&] { return submission.runs_here; },
            [](const std::string& text) { note("htcgrid: " + text); }};
}

void complete_submission(api::Gateway& gateway, Submission& submission, const SubmitOptions& options) {
    JobDescription& job = submission.job;
    const bool names_parents =
        !(options.after.empty() && options.after_any.empty() && options.after_each.empty());
    if (names_parents && !job.inputs.empty())
        note("htcgrid: input files are copied now, and not when the jobs of --after have ended");
    if (const Home* const home = gateway.transport().home(); home != nullptr && !options.is_into_own_job)
        ensure_up(*home);
    add_parents(gateway, options.after, job.after);
    add_parents(gateway, options.after_any, job.after_any);
    add_parents_by_name(gateway, submission);
    std::vector<Target> each;
    add_parents(gateway, options.after_each, each);
    for (const Target& parent : each) job.after_each.push_back(whole_job_of(parent, "--after-each"));
    if (options.resume) job.resume = whole_job_of(resolve_target(gateway, *options.resume), "--resume");
    if (names_parents && !options.is_into_own_job)
        api::check_outputs_of_parents(gateway, output_readers_of(submission));
    api::check_outputs_within(gateway, output_readers_of(submission));

    if (submission.runs_here && (!submission.has_sources || job.resume)) job.sources = sources_to_submit(job);
    std::map<fs::path, std::string> digests;
    for (std::size_t i = 0; i < job.inputs.size(); ++i) {
        std::string& digest = digests[submission.input_sources[i]];
        if (digest.empty()) digest = api::upload_file(gateway, submission.input_sources[i]);
        job.inputs[i].digest = digest;
    }
    if (submission.copies_stdin) job.stdin_digest = api::upload_file(gateway, "-");
    if (const auto& script = submission.script) {
        job.stdin_digest = api::upload_pieces(
            gateway, [&](std::int64_t offset) { return script->substr(offset, limits::file_piece_bytes); },
            job.name);
    }
}

api::Submitted send_submission(api::Gateway& gateway, Submission submission) {
    const std::string key = submission.job.key;
    const std::optional<JobId> resumed = submission.job.resume;
    const api::Submitted submitted = gateway.submit(std::move(submission.job));
    if (!key.empty() && !submitted.created) {
        note(fmt::format("htcgrid: key {} belongs to job {}, so that job is used and no new one is submitted",
                         quote(key), number(submitted.id)));
    }
    if (resumed && submitted.created)
        note(fmt::format("htcgrid: the results of {} are taken from job {}",
                         count_of(submitted.reused, "task"), number(*resumed)));
    return submitted;
}

}  // namespace htcgrid::cli
