// POST /jobs?action=new. Each job is a transaction of its own, so a bad one does not affect the others.
#include "gram_adapter/arc/call.hpp"
#include "gram_adapter/arc/messages.hpp"
#include "gram_adapter/arc/translate.hpp"
#include "gram_adapter/store/delegations.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/store/sites.hpp"

namespace htcgrid::arc {
namespace {

constexpr gram::ResourceNames arc_resource_names{"count", "memory", "walltime"};

std::vector<store::SessionInput> session_inputs_of(const Activity& activity) {
    if (std::ssize(activity.client_inputs) > limits::files_per_task)
        fail(ErrorKind::too_large, "the limit is {} input files", with_commas(limits::files_per_task),
             Remedy{"pack them with tar"});
    std::vector<store::SessionInput> inputs;
    inputs.reserve(activity.client_inputs.size());
    for (const ClientInput& input : activity.client_inputs) inputs.push_back({input.name, input.executable});
    return inputs;
}

/// Version 1.1 lets the request name a queue and a delegation for the jobs that name none.
std::string with_request_defaults(const Call& call, const std::string& description) {
    pugi::xml_document document;
    xml::add_xml(document, description);
    const xml::Node root = document.document_element();
    for (const auto& [parameter, section, name] :
         {std::tuple{"queue", "Resources", "QueueName"},
          std::tuple{"delegation_id", "DataStaging", "DelegationID"}}) {
        const std::string value = call.parameter(parameter);
        const xml::Node given = xml::element_in(root, section);
        if (!value.empty() && xml::element_in(given, name).empty())
            xml::add_element(given.empty() ? xml::add_element(root, section) : given, name, value);
    }
    return xml::to_text(root);
}

/// Returns the job's id.
std::string submit_one(const Call& call, const auth::Caller& caller, const std::string& text) {
    store::GridSubmission submission{.caller = caller,
                                     .submit_settings = call.context.submit_settings(),
                                     .protocol = store::GridProtocol::arc};
    store::NewGridJob& job = submission.job;
    job.key = random_token();
    job.description = with_request_defaults(call, text);
    const Activity activity = parse_activity(job.description);
    if (!activity.client_key.empty() && !call.parameter("instances").empty())
        refuse("a Key stands for one job, so it cannot go with instances");
    const std::vector<store::SessionInput> inputs = session_inputs_of(activity);
    const bool needs_sites = !activity.runtime_environments.empty() || !activity.platform.empty();
    job.job = translate(activity, fmt::format("{}{}/jobs/{}", call.request.base_url, call.base_path, job.key),
                        needs_sites ? store::read_sites(call.connection()) : std::vector<SiteInfo>{});
    if (!activity.delegation.empty())
        job.credentials = {{store::every_index, store::key_of_delegation(caller, activity.delegation)}};
    // The prefix keeps these apart from the ids of WS-GRAM's clients.
    const std::string client_id = "arc:" + printable(activity.client_key);
    if (!activity.client_key.empty()) submission.client_id = client_id;
    std::optional<store::GridJob> added;
    try {
        added = store::submit_grid_job(
            call.database, std::move(submission), [&](store::Ledger& ledger, const store::GridJob& created) {
                store::add_session(ledger, created, inputs, call.context.settings->grid.upload_timeout);
            });
    } catch (const FitError& fit_error) {
        throw gram::with_own_remedy(fit_error, arc_resource_names);
    }
    if (!added) added = store::find_by_client_id(call.connection(), caller, client_id);
    if (!added)
        fail(ErrorKind::unavailable, "the job with that Key was being cleaned", Remedy{"submit it again"});
    return added->key;
}

std::vector<Description> descriptions_in(const Call& call) {
    std::vector<Description> descriptions;
    try {
        descriptions = split_submission(call.request.body);
    } catch (const Error& error) {
        return {error};
    }
    const std::string asked = call.parameter("instances");
    if (asked.empty()) return descriptions;
    const auto instances = to_integer<int>(asked);
    if (!instances || *instances < 1 || *instances > limits::jobs_per_submission || descriptions.size() != 1)
        refuse("instances is for one description, and is from 1 to {}",
               with_commas(limits::jobs_per_submission));
    const auto* const text = std::get_if<std::string>(&descriptions.front());
    if (text != nullptr && std::ssize(*text) * *instances > limits::multijob_bytes)
        fail(ErrorKind::too_large, "the description is too large for so many instances",
             Remedy{"ask for fewer"});
    descriptions.resize(*instances, Description{descriptions.front()});
    return descriptions;
}

}  // namespace

HttpReply submit_jobs(const Call& call) {
    const auth::Caller& caller = call.caller(auth::Scope::create);
    static_cast<void>(call.context.account(caller.account()));
    pugi::xml_document document;
    const xml::Node list = document.append_child("jobs");
    const std::vector<Description> descriptions = descriptions_in(call);
    for (const Description& description : descriptions) {
        const xml::Node entry = xml::add_element(list, "job");
        try {
            if (const auto* const error = std::get_if<Error>(&description)) throw Error{*error};
            const std::string id = submit_one(call, caller, std::get<std::string>(description));
            xml::add_element(entry, "status-code", "201");
            xml::add_element(entry, "reason", "Created");
            xml::add_element(entry, "id", id);
            xml::add_element(entry, "state", "ACCEPTING");
        } catch (const Error& error) {
            // HTCondor tries again after a refusal of the whole request, and holds a job whose entry has
            // failed.
            if (error.kind() == ErrorKind::unavailable && descriptions.size() == 1) throw;
            xml::add_element(entry, "status-code", "500");
            xml::add_element(entry, "reason", error.what());
            // ARC's clients do not show the reason, so a site's administrator will be asked for it.
            log::info("an ARC job of {} is refused: {}", caller.account(), error.what());
        }
    }
    return call.reply(status_created, list);
}

}  // namespace htcgrid::arc
