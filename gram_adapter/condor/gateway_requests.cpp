#include "gram_adapter/condor/gateway_requests.hpp"

#include <set>

#include "gram_adapter/condor/job_ad.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/delegation.hpp"
#include "libhtcgrid/client/transfer.hpp"

namespace htcgrid::condor {
namespace {

/// The timeout can be short: HTCondor asks again soon, and a failed query is answered with the last known
/// state.
constexpr std::chrono::seconds status_timeout{5};

/// Limits requests to the gateway to `status_timeout` for as long as this object lives.
class ShortDeadline {
public:
    explicit ShortDeadline(api::Gateway& gateway) : transport_{gateway.transport()} {
        transport_.set_deadline(Clock::now() + status_timeout);
    }
    ShortDeadline(const ShortDeadline&) = delete;
    ShortDeadline& operator=(const ShortDeadline&) = delete;
    ~ShortDeadline() { transport_.set_deadline(std::nullopt); }

private:
    api::Transport& transport_;
};

/// Maps each name in the task's directory to its file. As in HTCondor, the last of two with one name wins.
std::map<std::string, Upload> files_in(const std::vector<Upload>& uploads) {
    std::map<std::string, Upload> files;
    const auto add = [&](const Upload& file) {
        const bool is_program = file.is_program || files[file.name].is_program;
        files[file.name] = {file.source, file.name, is_program};
        if (std::ssize(files) > limits::files_per_task)
            fail(ErrorKind::too_large, "the limit is {} input files", with_commas(limits::files_per_task),
                 Remedy{"pack them with tar"});
    };
    for (const Upload& upload : uploads) {
        if (::access(upload.source.c_str(), R_OK) != 0) fail_on_file("read", upload.source);
        if (upload.is_program || !fs::is_directory(upload.source)) {
            add({upload.source, upload.source.filename(), upload.is_program});
            continue;
        }
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator{upload.source}) {
            if (entry.is_regular_file())
                add({entry, upload.name / entry.path().lexically_relative(upload.source)});
        }
    }
    return files;
}

std::string upload_plain_file(api::Gateway& gateway, const fs::path& file) {
    if (fs::is_other(file))
        refuse("{} is a device, a pipe or a socket", quote(file.native()), Remedy{"name a plain file"});
    return api::upload_file(gateway, file);
}

/// The gateway chooses the file names below `user_prefix`, so they must not escape from it through a link.
fs::path resolve(const Destinations::Place& place) {
    if (place.user_prefix == place.path) return fs::weakly_canonical(place.path);
    const fs::path root = fs::weakly_canonical(place.user_prefix);
    const fs::path plain = root / place.path.lexically_relative(place.user_prefix);
    if (fs::weakly_canonical(plain.parent_path()) != plain.parent_path())
        refuse("{} lies behind a symbolic link", quote(place.path.native()));
    return plain;
}

/// HTCondor could not remove a job that is submitted after it has stopped waiting for the id.
void check_in_time(Clock::time_point deadline) {
    if (Clock::now() > deadline) fail(ErrorKind::unavailable, "the gateway has not taken the job in time");
}

}  // namespace

void GatewayRequests::ping() {
    const ShortDeadline short_deadline{gateway_};
    static_cast<void>(gateway_.account());
}

RemoteId GatewayRequests::submit(const std::string& ad, const std::string& tag, Clock::time_point deadline) {
    check_in_time(deadline);
    auto [job, uploads, stdin_source, proxy_path] = read_submission(ClassAd{ad});
    for (const auto& [name, file] : files_in(uploads)) {
        job.inputs.push_back({.name = name,
                              .digest = upload_plain_file(gateway_, file.source),
                              .executable = file.is_program || ::access(file.source.c_str(), X_OK) == 0});
    }
    if (stdin_source) job.stdin_digest = upload_plain_file(gateway_, *stdin_source);
    if (!proxy_path.empty() && gateway_.transport().is_local())
        job.environment.emplace("X509_USER_PROXY", proxy_path);
    check_in_time(deadline);
    job.key = journal_.begin(tag, ad);
    if (!proxy_path.empty() && !gateway_.transport().is_local()) {
        job.delegation = sha256(job.key);
        api::delegate_proxy(gateway_, job.delegation, proxy_path);
    }
    RemoteId id{.tag = tag};
    try {
        id.job = gateway_.submit(std::move(job)).id;
    } catch (const Error& error) {
        // The user may edit the job before HTCondor submits it again, so the journal must not keep the old
        // ad.
        if (error.kind() == ErrorKind::invalid || error.kind() == ErrorKind::too_large)
            journal_.note_refused(tag);
        throw;
    }
    journal_.note_submitted(id);
    return id;
}

void GatewayRequests::renew_proxy(const RemoteId& id, const fs::path& proxy_file) {
    // A task of a local gateway reads the renewed file itself.
    const auto entry = gateway_.transport().is_local() ? std::nullopt : journal_.find(id);
    if (entry && !entry->is_done) api::delegate_proxy(gateway_, sha256(entry->key), proxy_file);
}

void GatewayRequests::cancel(const RemoteId& id) {
    journal_.note_id_saved(id);
    try {
        if (!is_different_job(id, gateway_.status(id.job))) gateway_.act({id.job}, "cancel");
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
    }
    journal_.note_done(id);
}

std::map<std::string, TaskState> GatewayRequests::read_states(std::span<const RemoteId> ids) {
    std::set<JobId> jobs;
    for (const RemoteId& id : ids) {
        journal_.note_id_saved(id);
        jobs.insert(id.job);
    }
    const ShortDeadline short_deadline{gateway_};
    std::map<JobId, JobStatus> found;
    read_statuses(std::vector<JobId>{jobs.begin(), jobs.end()}, found);
    std::map<std::string, TaskState> states;
    for (const RemoteId& id : ids) {
        const auto job = found.find(id.job);
        if (job != found.end() && !is_different_job(id, job->second)) states[id.text()] = job->second.state;
    }
    return states;
}

void GatewayRequests::read_statuses(std::span<const JobId> jobs, std::map<JobId, JobStatus>& found) {
    try {
        for (const JobStatus& job : gateway_.wait({.jobs = {jobs.begin(), jobs.end()}})) found[job.id] = job;
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
        if (jobs.size() == 1) return;
        read_statuses(jobs.first(jobs.size() / 2), found);
        read_statuses(jobs.subspan(jobs.size() / 2), found);
    }
}

void GatewayRequests::write_outputs(JobId job, const std::string& ad) {
    const Destinations destinations{ClassAd{ad}};
    for (api::FileList page = gateway_.output_files({job}, {}, false); !page.files.empty();
         page = gateway_.output_files({job}, page.files.back(), false)) {
        for (const api::OutputFile& file : page.files) {
            const auto place = destinations.of(file.name);
            if (!place) continue;
            if (const fs::path path = resolve(*place); !fs::is_other(path))
                api::download_file(gateway_, job, file, path);
        }
        gateway_.mark_delivered(job, page);
    }
}

Outcome GatewayRequests::collect_result(const RemoteId& id) {
    const auto entry = journal_.find(id);
    if (!entry)
        return held_because(fmt::format(
            "job {} has ended, and the journal does not say where its output goes", number(id.job)));
    const std::vector<TaskStatus> tasks = gateway_.tasks(id.job, {}).tasks;
    if (tasks.size() != 1)
        return held_because(fmt::format("job {} is not the one that was submitted", number(id.job)));
    // The job may have been retried at the gateway.
    if (!has_ended(tasks.front().state)) return {JobStatusCode::running};
    try {
        if (!entry->is_done) write_outputs(id.job, entry->ad);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::not_found) return held_because(error.what());
        if (error.kind() != ErrorKind::invalid) throw;
        return held_because(
            fmt::format("{}. The output is kept: see 'htcgrid fetch {}'", error.what(), number(id.job)));
    }
    journal_.note_done(id);
    return outcome_of(tasks.front());
}

void GatewayRequests::expire(const std::function<bool()>& should_stop) {
    for (const RemoteId& id : journal_.expired(keep_)) {
        if (should_stop()) return;
        try {
            if (!is_different_job(id, gateway_.status(id.job))) gateway_.act({id.job}, "purge");
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::conflict) continue;
            if (error.kind() != ErrorKind::not_found) throw;
        }
        journal_.forget(id);
    }
}

/// The settings may name another gateway by now, where the same number belongs to another job.
bool GatewayRequests::is_different_job(const RemoteId& id, const JobStatus& job) const {
    const auto entry = journal_.find(id);
    return entry && entry->key != job.key;
}

}  // namespace htcgrid::condor
