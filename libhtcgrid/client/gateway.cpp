#include "libhtcgrid/client/gateway.hpp"

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/client/own_job.hpp"
#include "libhtcgrid/client/own_task.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::api {
namespace {

std::string path_of(const Target& target) {
    return "/v1/jobs/" + to_string(target);
}

std::string path_of_site(const std::string& name) {
    check_site_name(name);
    return "/v1/sites/" + name;
}

std::string path_of_pool(const std::string& name) {
    check_resource_name(name);
    return "/v1/resources/" + name;
}

}  // namespace

Gateway Gateway::from_environment() {
    return Gateway{destination_from_environment()};
}

void Gateway::choose_users(const UserChoice& choice) {
    user_parameter_ = choice.all_users ? "&all_users=1" : "";
    if (!choice.user) return;
    if (!is_alphanumeric(*choice.user, "._-@$"))
        refuse("{} is not the name of an account", quote(*choice.user));
    user_parameter_ = "&user=" + *choice.user;
}

Submitted Gateway::submit(JobDescription job) {
    validate(job);
    // With a key, a request whose reply was lost can be sent again.
    if (job.key.empty()) job.key = random_token();
    if (!job.submitted_by) job.submitted_by = own_task();
    return parse_reply<Submitted>(transport_.send("POST", "/v1/jobs", to_json(job)));
}

AddedTasks Gateway::add_tasks(JobId job, NewTasks tasks) {
    tasks.request_id = random_token();
    tasks.added_by = own_attempt_in(job);
    if (is_own_job(job)) return add_to_own_job(job, tasks);
    return parse_reply<AddedTasks>(transport_.send("POST", path_of({job}) + "/tasks", to_json(tasks)));
}

Affected Gateway::act(const Target& target, std::string_view action) {
    return parse_reply<Affected>(transport_.send("POST", fmt::format("{}/{}", path_of(target), action)));
}

Affected Gateway::act(const Target& target, std::string_view action, const TaskUpdate& request) {
    return parse_reply<Affected>(
        transport_.send("POST", fmt::format("{}/{}", path_of(target), action), to_json(request)));
}

void Gateway::purge_done_tasks(JobId job, TaskIndex first, TaskIndex last) {
    transport_.send("POST", fmt::format("{}/purge-done?from={}&to={}", path_of({job}), first, last));
}

std::vector<JobId> Gateway::parents(JobId job) {
    return parse_reply<ParentList>(transport_.send("GET", path_of({job}) + "/parents")).parents;
}

JobStatus Gateway::status(JobId job) {
    return parse_reply<JobStatus>(transport_.send("GET", path_of({job})));
}

JobStatus Gateway::status_with_work(JobId job) {
    return parse_reply<JobStatus>(transport_.send("GET", path_of({job}) + "?work=1"));
}

std::vector<JobStatus> Gateway::list(std::optional<JobId> before, int limit, bool unfinished) {
    std::string path = fmt::format("/v1/jobs?limit={}&unfinished={:d}{}", limit, unfinished, user_parameter_);
    if (before) path += fmt::format("&before={}", number(*before));
    return parse_reply<JobList>(transport_.send("GET", path)).jobs;
}

std::vector<ListedJob> Gateway::listing(ListingRequest request) {
    std::vector<ListedJob> jobs;
    for (bool has_more = true; has_more; has_more = request.from.has_value()) {
        auto page = parse_reply<Listing>(transport_.send("POST", "/v1/listing", to_json(request)));
        for (ListedJob& job : page.jobs) {
            if (jobs.empty() || jobs.back().status.id != job.status.id) {
                jobs.push_back(std::move(job));
            } else {
                std::ranges::move(job.tasks, std::back_inserter(jobs.back().tasks));
            }
        }
        request.from = page.next;
    }
    return jobs;
}

std::vector<JobStatus> Gateway::wait(const WaitRequest& request) {
    return parse_reply<JobList>(transport_.send("POST", "/v1/wait", to_json(request))).jobs;
}

TaskPage Gateway::tasks(JobId job, const TaskQuery& query) {
    std::string path = fmt::format("{}/tasks?from={}&limit={}", path_of({job}), query.from, query.limit);
    if (query.state) path += fmt::format("&state={}", name_of(*query.state));
    if (query.with_work) path += "&work=1";
    return parse_reply<TaskPage>(transport_.send("GET", path));
}

OutputPage Gateway::output(JobId job, const OutputQuery& query, LongStreams long_streams) {
    return parse_reply<OutputPage>(
        transport_.send("GET", fmt::format("{}/output?from={}&to={}&unfinished={:d}&long={}", path_of({job}),
                                           query.from, query.to, query.unfinished, name_of(long_streams))));
}

void Gateway::report_progress(JobId job, const ProgressReport& report) {
    transport_.send("PUT", path_of(Target{job}) + "/progress", to_json(report));
}

std::string Gateway::why(const Target& target) {
    return parse_reply<Explanation>(transport_.send("GET", path_of(target) + "/why")).why;
}

Overview Gateway::info(bool with_disk_use) {
    return parse_reply<Overview>(transport_.send("GET", with_disk_use ? "/v1/info?disk=1" : "/v1/info"));
}

Load Gateway::load() {
    return parse_reply<Load>(transport_.send("GET", "/v1/load"));
}

AccountInfo Gateway::account() {
    return parse_reply<AccountInfo>(transport_.send("GET", "/v1/account"));
}

std::vector<SiteInfo> Gateway::sites() {
    return parse_reply<SiteList>(transport_.send("GET", "/v1/sites")).sites;
}

void Gateway::define_site(const SiteDefinition& site) {
    transport_.send("PUT", path_of_site(site.name), to_json(site));
}

SiteExample Gateway::site_example(const std::string& name) {
    return parse_reply<SiteExample>(transport_.send("GET", path_of_site(name) + "/example"));
}

void Gateway::remove_site(const std::string& name) {
    transport_.send("DELETE", path_of_site(name));
}

JobId Gateway::start_trial(const TrialRequest& request) {
    return parse_reply<Submitted>(
               transport_.send("POST", path_of_site(request.site) + "/test", to_json(request)))
        .id;
}

std::vector<PartitionInfo> Gateway::partitions(int ended) {
    return parse_reply<PartitionList>(transport_.send("GET", fmt::format("/v1/partitions?ended={}", ended)))
        .partitions;
}

IssuedTicket Gateway::issue_ticket(const TicketRequest& request) {
    return parse_reply<IssuedTicket>(transport_.send("POST", "/v1/tickets", to_json(request)));
}

void Gateway::revoke_ticket(PartitionId partition) {
    transport_.send("DELETE", fmt::format("/v1/tickets/{}", number(partition)));
}

IssuedTicket Gateway::put_allocation(const AllocationRequest& request) {
    return parse_reply<IssuedTicket>(transport_.send("POST", "/v1/allocations", to_json(request)));
}

void Gateway::end_allocation(PartitionId partition, bool is_confirmed) {
    transport_.send("DELETE",
                    fmt::format("/v1/allocations/{}?confirmed={:d}", number(partition), is_confirmed));
}

UsageList Gateway::usage(std::optional<Duration> since, const std::string& site) {
    if (!site.empty()) check_site_name(site);
    std::string path = "/v1/usage?site=" + site + user_parameter_;
    if (since) path += fmt::format("&within={}", std::chrono::ceil<std::chrono::seconds>(*since).count());
    return parse_reply<UsageList>(transport_.send("GET", path));
}

PoolList Gateway::pools() {
    return parse_reply<PoolList>(transport_.send("GET", "/v1/resources"));
}

void Gateway::set_pool(const std::string& name, double amount) {
    transport_.send("PUT", path_of_pool(name), to_json(PoolRequest{amount}));
}

void Gateway::remove_pool(const std::string& name) {
    transport_.send("DELETE", path_of_pool(name));
}

TokenInfo Gateway::create_token(const TokenRequest& request) {
    return parse_reply<TokenInfo>(transport_.send("POST", "/v1/tokens", to_json(request)));
}

TokenList Gateway::list_tokens() {
    return parse_reply<TokenList>(transport_.send("GET", "/v1/tokens"));
}

void Gateway::revoke_token(std::int64_t id) {
    transport_.send("DELETE", fmt::format("/v1/tokens/{}", id));
}

bool Gateway::offer_file(const std::string& digest) {
    return parse_reply<FileState>(transport_.send("POST", "/v1/files/" + digest)).stored;
}

void Gateway::put_piece(const std::string& digest, std::int64_t size, std::int64_t offset,
                        std::string_view data) {
    transport_.send("PUT", fmt::format("/v1/files/{}?size={}&offset={}", digest, size, offset), data);
}

FileList Gateway::output_files(const Target& target, const OutputFile& after, bool undelivered) {
    return parse_reply<FileList>(
        transport_.send("GET", fmt::format("{}/files?from={}&part={}&undelivered={:d}", path_of(target),
                                           after.index, after.output_number + 1, undelivered)));
}

std::string Gateway::output_piece(JobId job, const OutputFile& file, std::int64_t offset) {
    return transport_.send(
        "GET", fmt::format("{}/piece?attempt={}&part={}&offset={}", path_of({job, file.index}), file.attempt,
                           file.output_number, offset));
}

void Gateway::mark_delivered(JobId job, const FileList& files) {
    transport_.send("POST", path_of({job}) + "/delivered", to_json(files));
}

void for_each_job(Gateway& gateway, std::optional<JobId> before, bool unfinished,
                  const std::function<bool(const JobStatus&)>& visit) {
    constexpr int largest_page = 5000;
    for (int size = 50;; size = largest_page) {
        const std::vector<JobStatus> page = gateway.list(before, size, unfinished);
        if (!std::ranges::all_of(page, visit) || std::ssize(page) < size) return;
        before = page.back().id;
    }
}

bool may_run_at_remote_site(Gateway& gateway, const JobDescription& job) {
    const std::vector<SiteInfo> sites = gateway.sites();
    const std::string allowed = sites_for(job, sites);
    return std::ranges::any_of(
        sites, [&](const SiteInfo& site) { return site.is_remote() && site.is_among(allowed); });
}

}  // namespace htcgrid::api
