#include "cli/job_file.hpp"

#include <fcntl.h>

#include "cli/terminal.hpp"
#include "gram_adapter/language/xml_job.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::cli {
namespace {

template <class Object, class... Members>
void take_given(Object& object, const Object& options, Members Object::*... members) {
    const Object defaults;
    ((object.*members = options.*members == defaults.*members ? object.*members : options.*members), ...);
}

void apply_options(JobDescription& job, const JobDescription& options) {
    using Job = JobDescription;
    take_given(job, options, &Job::array, &Job::name, &Job::project, &Job::site, &Job::key, &Job::pin,
               &Job::priority, &Job::retries, &Job::max_failures, &Job::max_running, &Job::hold,
               &Job::stdin_path, &Job::stdout_path, &Job::stderr_path, &Job::own_allocation);
    if (options.warning) job.warning = options.warning;
    take_given(job.resources, options.resources, &Resources::cpus, &Resources::memory, &Resources::gpus,
               &Resources::time, &Resources::mode, &Resources::nodes);
    if (job.gram && options.resources.memory > 0) job.gram->may_exceed_memory = false;
}

JobDescription describe(const gram::GramJob& asked, JobDescription options, const api::AccountInfo& account,
                        const std::string& base, const std::string& key_suffix) {
    if (!asked.local_user.empty() && asked.local_user != account.name)
        refuse("its localUserId is {}, and you are {}", quote(asked.local_user), quote(account.name));
    for (const std::string& name : asked.ignored_extensions)
        note(fmt::format("htcgrid: the extension {} has no effect here", quote(name)));
    if (!options.key.empty()) options.key += key_suffix;
    // A submission that is repeated with its key must come out the same.
    const std::string job_id = options.key.empty() ? random_uuid() : sha256(options.key).substr(0, 32);
    JobDescription job = gram::translate(asked, {account, job_id}, base);
    apply_options(job, options);
    validate(job);
    return job;
}

}  // namespace

std::string read_xml_file(const std::string& path) {
    const Fd file = path == "-" ? Fd{::dup(STDIN_FILENO)} : open_file(path, O_RDONLY);
    return read_up_to(file.get(), limits::xml_bytes + 1, path);
}

std::vector<JobDescription> read_job_file(const std::string& path, const JobDescription& options,
                                          const api::AccountInfo& account, const std::string& base) {
    const std::string source = path == "-" ? "standard input" : printable(path);
    const auto file = gram::XmlJob::parse(read_xml_file(path), source);
    std::vector<JobDescription> jobs;
    for (const xml::Node element : file.jobs()) {
        const std::string position = file.is_multi() ? std::to_string(jobs.size() + 1) : "";
        try {
            jobs.push_back(
                describe(file.read(element), options, account, base, file.is_multi() ? "." + position : ""));
        } catch (const Error& error) {
            fail(error.kind(), "{}{}: {}", source, file.is_multi() ? ", subjob " + position : "",
                 error.what());
        }
    }
    return jobs;
}

}  // namespace htcgrid::cli
