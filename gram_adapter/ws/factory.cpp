// createManagedJob.
#include <algorithm>

#include "gram_adapter/language/xml_job.hpp"
#include "gram_adapter/ws/call.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/host.hpp"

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
            refuse("the {} uses gsiftp, which needs a delegated credential: submit with -S", name_of(stage));
        if (!key.empty() && !request->transfers.empty())
            uses.push_back({{index_of(stage, last), index_of(stage, last)}, key});
    }
    return uses;
}

store::NewGridJob plan_job(const Call& call, const gram::GramJob& job, xml::Node element,
                           const api::AccountInfo& account) {
    store::NewGridJob planned{.key = random_uuid(), .description = gram::XmlJob::to_text(element)};
    if (!job.hold_state.empty() && !gram::stage_held_at(job.hold_state)) {
        planned.unmet = job.hold_state;
        return planned;
    }
    JobDescription& description =
        planned.job.emplace(gram::translate(job, {account, planned.key}, account.home));
    description.environment.emplace("X509_CERT_DIR", call.context.ca_directory.native());
    planned.credentials = credentials_of(job, description);
    return planned;
}

void check_subjob(const Call& call, const gram::GramJob& part, const gram::GramJob& whole) {
    const std::string& address = part.factory_address;
    if (address != whole.factory_address && !address.starts_with(call.request.base_url + "/"))
        refuse("a subjob is for {}, and this gateway passes none on: submit that one there", quote(address));
    if (part.local_user != whole.local_user)
        refuse("a multiJob has one localUserId, which its subjobs share");
    if (part.joint_start != whole.joint_start)
        refuse("jointStart is an extension of the multiJob, and not of a subjob");
}

void ask_for_joint_start(store::NewGridJob& whole, Duration timeout) {
    validate(whole.coupling.emplace(Coupling{timeout}));
    if (std::ssize(whole.parts) > limits::components)
        fail(ErrorKind::too_large, "the limit is {} subjobs in a joint start", limits::components);
    for (store::NewGridJob& part : whole.parts) {
        if (!part.job) continue;
        if (!part.job->array.empty())
            refuse("in a joint start, a subjob with a count needs the jobType single or mpi");
        // One program's cores are on one node.
        if (!std::exchange(part.job->own_allocation, true)) part.job->resources.mode = NodeMode::co;
    }
}

store::GridSubmission plan_submission(const Call& call) {
    const std::vector<xml::Node> found = xml::elements_in(call.operation);
    const auto element = std::ranges::find_if(found, [](xml::Node one) {
        return xml::local_name(one) == "job" || xml::local_name(one) == "multiJob";
    });
    if (element == found.end()) refuse("createManagedJob holds no job or multiJob");
    const gram::XmlJob asked{call.document, *element};
    const gram::GramJob whole = asked.read(asked.root());
    store::GridSubmission submission{
        .caller = gram::choose_account(call.request.caller(), whole.local_user, "localUserId"),
        .terms = call.context.terms()};
    const api::AccountInfo account = call.context.account(submission.caller.account());
    if (!asked.is_multi()) {
        if (whole.joint_start) refuse("jointStart is an extension of a multiJob");
        submission.job = plan_job(call, whole, asked.root(), account);
        return submission;
    }
    submission.job = {.key = random_uuid(), .description = gram::XmlJob::to_text(asked.root())};
    for (const xml::Node subjob : asked.jobs()) {
        const gram::GramJob part = asked.read(subjob);
        check_subjob(call, part, whole);
        submission.job.parts.push_back(plan_job(call, part, subjob, account));
    }
    if (whole.joint_start) ask_for_joint_start(submission.job, *whole.joint_start);
    return submission;
}

std::optional<std::string> client_id_of(const _job__createManagedJob& request) {
    const std::string_view id = request.JobID == nullptr ? "" : trim(*request.JobID);
    if (std::ssize(id) > limits::label_bytes)
        fail(ErrorKind::too_large, "the JobID is longer than the limit of {} bytes", limits::label_bytes);
    return id.empty() ? std::nullopt : std::optional{printable(id)};
}

/// What a description asks to be done. A client that sends it again may have delegated anew, or want to
/// watch.
std::string work_in(xml::Node element) {
    const std::string_view name = xml::local_name(element);
    if (name.ends_with("Endpoint") || name == "delegatedByClient" || name == "streaming") return "";
    const std::vector<xml::Node> children = xml::elements_in(element);
    std::string content = children.empty() ? xml::text_of(element) : "";
    for (const xml::Node child : children) content += work_in(child);
    if (name == "extensions") return content;
    return fmt::format("{} {}:{}", name, content.size(), content);
}

void check_same_work(const Call& call, const store::GridJob& earlier,
                     const store::GridSubmission& submission) {
    const std::string stored = store::read_description(call.connection(), earlier.id);
    const auto work = [](const std::string& text) { return work_in(xml::Document{text, "the job"}.root()); };
    if (stored == submission.job.description || work(stored) == work(submission.job.description)) return;
    fail(ErrorKind::conflict, "the JobID {} belongs to a job with another description: choose a new JobID",
         quote(submission.client_id.value_or("")));
}

std::optional<store::GridJob> submit_in_gram_words(
    const Call& call, const store::GridSubmission& submission,
    const std::function<void(store::Ledger&, const store::GridJob&)>& meanwhile) {
    try {
        return store::submit_grid_job(call.database, submission, meanwhile);
    } catch (const Error& error) {
        throw Error{error.kind(),
                    gram::reword(error.what(), {"hostCount", "maxMemory and minMemory", "maxWallTime"})};
    }
}

}  // namespace

void create_job(const Call& call, const _job__createManagedJob& request,
                _job__createManagedJobResponse& reply) {
    call.expect({Service::factory});
    static_cast<void>(factory_kind_of(call));
    store::GridSubmission submission = plan_submission(call);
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
    if (!job) job = submit_in_gram_words(call, submission, subscribe);
    if (!job) job = find_earlier();
    if (!job) fail(ErrorKind::unavailable, "the job with that JobID was being destroyed: submit it again");
    if (consumer && !subscription)
        subscription = store::find_same_subscription(call.connection(), job->id, *consumer);
    if (consumer && !subscription)
        call.database.change([&](store::Ledger& ledger) { subscribe(ledger, *job); });
    store::announce_ending(call.database, subscription_end);

    reply.NewTerminationTime = call.soap.keep(job->ends_at);
    reply.CurrentTime = std::time(nullptr);
    reply.managedJobEndpoint = *call.soap.keep(endpoint_of(*job, call.request.base_url));
    if (subscription)
        reply.subscriptionEndpoint =
            call.soap.keep(Endpoint{call.request.base_url, Service::subscriptions, *subscription});
}

}  // namespace htcgrid::ws
