// Implements the operation createManagedJob.
#include <algorithm>

#include "gram_adapter/language/xml_job.hpp"
#include "gram_adapter/ws/call.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid::ws {
namespace {

std::vector<store::CredentialUse> credentials_of(const gram::GramJob& job,
                                                 const JobDescription& description) {
    const TaskIndex last = description.array.empty() ? 1 : description.array.front().last;
    std::vector<store::CredentialUse> uses;
    if (!job.job_credential.empty()) uses.push_back({{1, last}, job.job_credential});
    for (const auto& [stage, request] :
         {std::pair{Stage::stage_in, &job.stage_in}, std::pair{Stage::stage_out, &job.stage_out},
          std::pair{Stage::clean_up, &job.clean_up}}) {
        std::string key = request->credential;
        for (const std::string& fallback : {job.staging_credential, job.job_credential}) {
            if (key.empty()) key = fallback;
        }
        if (key.empty() && std::ranges::any_of(request->transfers, uses_gridftp))
            refuse("the {} uses gsiftp, which needs a delegated credential", name_of(stage),
                   Remedy{"submit with -S"});
        if (!key.empty() && !request->transfers.empty())
            uses.push_back({{index_of(stage, last), index_of(stage, last)}, key});
    }
    return uses;
}

store::NewGridJob build_job(const Call& call, const gram::GramJob& job, xml::Node element,
                            const api::AccountInfo& account) {
    store::NewGridJob new_job{.key = random_uuid(), .description = gram::XmlJob::to_text(element)};
    if (!job.hold_state.empty() && !gram::stage_held_at(job.hold_state)) {
        new_job.unmet = job.hold_state;
        return new_job;
    }
    JobDescription& description =
        new_job.job.emplace(gram::translate(job, {account, new_job.key}, account.home));
    description.environment.emplace("X509_CERT_DIR", call.context.ca_directory.native());
    new_job.credentials = credentials_of(job, description);
    return new_job;
}

void check_subjob(const Call& call, const gram::GramJob& subjob, const gram::GramJob& top_level) {
    const std::string& address = subjob.factory_address;
    if (address != top_level.factory_address && !address.starts_with(call.request.base_url + "/"))
        refuse("a subjob is for {}, and this gateway passes none on", quote(address),
               Remedy{"submit that one there"});
    if (subjob.local_user != top_level.local_user)
        refuse("a multiJob has one localUserId, which its subjobs share");
    if (subjob.joint_start != top_level.joint_start)
        refuse("jointStart is an extension of the multiJob, and not of a subjob");
}

void ask_for_joint_start(store::NewGridJob& top_level, Duration timeout) {
    validate(top_level.coupling.emplace(GangOptions{timeout}));
    if (std::ssize(top_level.subjobs) > limits::components)
        fail(ErrorKind::too_large, "the limit is {} subjobs in a joint start", limits::components);
    for (store::NewGridJob& subjob : top_level.subjobs) {
        if (!subjob.job) continue;
        if (!subjob.job->array.empty())
            refuse("in a joint start, a subjob with a count needs the jobType single or mpi");
        // One program's cores are on one node.
        if (!std::exchange(subjob.job->own_allocation, true)) subjob.job->resources.mode = NodeMode::co;
    }
}

store::GridSubmission build_submission(const Call& call) {
    const std::vector<xml::Node> found = xml::elements_in(call.operation);
    const auto element = std::ranges::find_if(found, [](xml::Node one) {
        return xml::local_name(one) == "job" || xml::local_name(one) == "multiJob";
    });
    if (element == found.end()) refuse("createManagedJob holds no job or multiJob");
    const gram::XmlJob requested{call.document, *element};
    const gram::GramJob top_level = requested.read(requested.root());
    store::GridSubmission submission{
        .caller = gram::choose_account(call.request.caller(), top_level.local_user, "localUserId"),
        .submit_settings = call.context.submit_settings()};
    const api::AccountInfo account = call.context.account(submission.caller.account());
    if (!requested.is_multi()) {
        if (top_level.joint_start) refuse("jointStart is an extension of a multiJob");
        submission.job = build_job(call, top_level, requested.root(), account);
        return submission;
    }
    submission.job = {.key = random_uuid(), .description = gram::XmlJob::to_text(requested.root())};
    for (const xml::Node subjob_element : requested.jobs()) {
        const gram::GramJob subjob = requested.read(subjob_element);
        check_subjob(call, subjob, top_level);
        submission.job.subjobs.push_back(build_job(call, subjob, subjob_element, account));
    }
    if (top_level.joint_start) ask_for_joint_start(submission.job, *top_level.joint_start);
    return submission;
}

std::optional<std::string> client_id_of(const _job__createManagedJob& request) {
    const std::string_view id = request.JobID == nullptr ? "" : trim(*request.JobID);
    if (std::ssize(id) > limits::label_bytes)
        fail(ErrorKind::too_large, "the JobID is longer than the limit of {} bytes", limits::label_bytes);
    return id.empty() ? std::nullopt : std::optional{printable(id)};
}

/// Reduces a description to the work that it asks for. Endpoints and streaming are left out, because a client
/// that submits it again may have delegated anew, or want to watch the output.
std::string canonical_work(xml::Node element) {
    const std::string_view name = xml::local_name(element);
    if (name.ends_with("Endpoint") || name == "delegatedByClient" || name == "streaming") return "";
    const std::vector<xml::Node> children = xml::elements_in(element);
    std::string content = children.empty() ? xml::text_of(element) : "";
    for (const xml::Node child : children) content += canonical_work(child);
    if (name == "extensions") return content;
    return fmt::format("{} {}:{}", name, content.size(), content);
}

void check_same_work(const Call& call, const store::GridJob& earlier,
                     const store::GridSubmission& submission) {
    const std::string stored = store::read_description(call.connection(), earlier.id);
    const auto work = [](const std::string& text) {
        return canonical_work(xml::Document{text, "the job"}.root());
    };
    if (stored == submission.job.description || work(stored) == work(submission.job.description)) return;
    fail(ErrorKind::conflict, "the JobID {} belongs to a job with another description",
         quote(submission.client_id.value_or("")), Remedy{"choose a new JobID"});
}

std::optional<store::GridJob> submit_with_gram_errors(
    const Call& call, const store::GridSubmission& submission,
    const std::function<void(store::Ledger&, const store::GridJob&)>& in_transaction) {
    try {
        return store::submit_grid_job(call.database, submission, in_transaction);
    } catch (const FitError& fit_error) {
        throw gram::with_own_remedy(fit_error, {"hostCount", "maxMemory and minMemory", "maxWallTime"});
    }
}

}  // namespace

void create_job(const Call& call, const _job__createManagedJob& request,
                _job__createManagedJobResponse& reply) {
    call.expect({Service::factory});
    static_cast<void>(factory_kind_of(call));
    store::GridSubmission submission = build_submission(call);
    submission.client_id = client_id_of(request);
    submission.ends_at = time_of(request.InitialTerminationTime);
    std::optional<store::Consumer> consumer;
    std::optional<Timestamp> subscription_end;
    if (request.wsnt__Subscribe != nullptr) {
        consumer = consumer_of(call, *request.wsnt__Subscribe, xml::element_in(call.operation, "Subscribe"));
        subscription_end = time_of(request.wsnt__Subscribe->InitialTerminationTime);
    }
    std::optional<std::string> subscription;
    const auto subscribe = [&](store::Ledger& ledger, const store::GridJob& job) {
        if (consumer) subscription = store::subscribe(ledger, job, *consumer, subscription_end);
    };
    const auto find_earlier = [&] {
        auto earlier = submission.client_id ? store::find_by_client_id(call.connection(), submission.caller,
                                                                       *submission.client_id)
                                            : std::nullopt;
        if (earlier) check_same_work(call, *earlier, submission);
        return earlier;
    };

    std::optional<store::GridJob> job = find_earlier();
    if (!job && submission.ends_at.value_or(Timestamp::max()) < time_now())
        refuse("the termination time {} is in the past",
               format_utc(submission.ends_at.value_or(Timestamp{})));
    if (!job) job = submit_with_gram_errors(call, submission, subscribe);
    if (!job) job = find_earlier();
    if (!job)
        fail(ErrorKind::unavailable, "the job with that JobID was being destroyed",
             Remedy{"submit it again"});
    if (consumer && !subscription)
        subscription = store::find_same_subscription(call.connection(), job->id, *consumer);
    if (consumer && !subscription)
        call.database.change([&](store::Ledger& ledger) { subscribe(ledger, *job); });
    store::announce_termination(call.database, subscription_end);

    reply.NewTerminationTime = call.soap.allocate(job->ends_at);
    reply.CurrentTime = std::time(nullptr);
    reply.managedJobEndpoint = *call.soap.allocate(endpoint_of(*job, call.request.base_url));
    if (subscription)
        reply.subscriptionEndpoint =
            call.soap.allocate(Endpoint{call.request.base_url, Service::subscriptions, *subscription});
}

}  // namespace htcgrid::ws
