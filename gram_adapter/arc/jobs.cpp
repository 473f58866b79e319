// The list of a caller's jobs, and the requests that ask about several jobs or act on them.
#include <set>

#include "gram_adapter/arc/call.hpp"
#include "gram_adapter/arc/messages.hpp"
#include "gram_adapter/store/delegations.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/status.hpp"

namespace htcgrid::arc {
namespace {

using store::GridSession;

/// Reads the states in the transaction that has found the sessions, so that no job has been purged since.
std::map<std::string, std::string_view> states_of(db::Connection& connection,
                                                  const std::vector<GridSession>& sessions) {
    std::vector<JobId> jobs;
    std::ranges::transform(sessions, std::back_inserter(jobs), &GridSession::job);
    std::map<std::string, std::string_view> states;
    for (std::size_t position = 0;
         const JobStatus& job : store::job_statuses(connection, std::nullopt, jobs)) {
        const GridSession& session = sessions[position++];
        states[session.key] = state_of(session, job);
    }
    return states;
}

xml::Node add_entry(xml::Node list, const std::string& id, std::string_view code, std::string_view reason) {
    const xml::Node entry = xml::add_element(list, "job");
    xml::add_element(entry, "status-code", code);
    xml::add_element(entry, "reason", reason);
    xml::add_element(entry, "id", id);
    return entry;
}

void add_states(const Call& call, xml::Node list) {
    const auth::Caller& caller = call.caller(auth::Scope::read);
    const std::vector<std::string> ids = read_job_ids(call.request.body);
    std::map<std::string, std::string_view> states;
    call.connection().read_consistently([&] {
        std::vector<GridSession> sessions;
        for (const auto& entry : store::find_sessions(call.connection(), caller, ids))
            sessions.push_back(entry.second);
        states = states_of(call.connection(), sessions);
    });
    for (const std::string& id : ids) {
        const auto state = states.find(id);
        const bool exists = state != states.end();
        // HTCondor drops the whole reply if one entry has no state.
        xml::add_element(add_entry(list, id, exists ? "200" : "404", exists ? "OK" : "Job not found"),
                         "state", exists ? state->second : "None");
    }
}

void add_info(const Call& call, const GridSession& session, xml::Node list) {
    const JobInfo report = call.report_on(session);
    add_computing_activity(xml::add_element(add_entry(list, session.key, "200", "OK"), "info_document"),
                           report);
}

void add_delegations(const Call& call, const GridSession& session, xml::Node list) {
    const std::string name = call.report_on(session).activity.delegation;
    const xml::Node entry = add_entry(list, session.key, "200", "OK");
    if (!name.empty()) xml::add_element(entry, "delegation_id", name);
}

void kill_job(const Call& call, const GridSession& session, xml::Node list) {
    store::cancel_session(call.database, session);
    add_entry(list, session.key, "202", "Queued for killing");
}

void clean_job(const Call& call, const GridSession& session, xml::Node list) {
    store::clean_session(call.database, session);
    add_entry(list, session.key, "202", "Queued for cleaning");
}

void restart_job(const Call& call, const GridSession& session, xml::Node list) {
    static_cast<void>(call.context.account(session.owner));
    const JobInfo report = call.report_on(session);
    if (report.job.state != TaskState::failed && report.job.state != TaskState::cancelled)
        fail(ErrorKind::conflict, "only a job that has failed or been killed can be restarted");
    // A proxy that expired after the job's end has been deleted, and its renewal is a new credential.
    if (const std::string& name = report.activity.delegation; !name.empty()) {
        const auth::Caller& caller = call.request.caller();
        store::attach_credentials(call.connection(), caller, session.job,
                                  {{store::every_index, store::key_of_delegation(caller, name)}});
    }
    store::act(call.database, session.owner, {session.job}, Action::retry, {.cancelled = true});
    add_entry(list, session.key, "202", "Queued for restarting");
}

struct JobAction {
    std::string_view name;
    auth::Scope scope;
    void (*add_entry)(const Call&, const GridSession&, xml::Node list);
};

constexpr auto job_actions = std::to_array<JobAction>({
    {"info", auth::Scope::read, add_info},
    {"delegations", auth::Scope::read, add_delegations},
    {"kill", auth::Scope::cancel, kill_job},
    {"clean", auth::Scope::cancel, clean_job},
    {"restart", auth::Scope::create, restart_job},
});

void add_outcomes(const Call& call, const JobAction& action, xml::Node list) {
    const auth::Caller& caller = call.caller(action.scope);
    const std::vector<std::string> ids = read_job_ids(call.request.body);
    if (std::ssize(ids) > limits::jobs_per_wait)
        fail(ErrorKind::too_large, "the limit is {} jobs in one request", with_commas(limits::jobs_per_wait));
    const std::map<std::string, GridSession> sessions = store::find_sessions(call.connection(), caller, ids);
    for (std::set<std::string> answered; const std::string& id : ids) {
        if (!answered.insert(id).second) continue;
        try {
            if (!sessions.contains(id)) fail(ErrorKind::not_found, "Job not found");
            action.add_entry(call, sessions.at(id), list);
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::unavailable) throw;
            // ARC has 505 for an action that a job does not allow.
            add_entry(list, id, sessions.contains(id) ? "505" : "404", error.what());
        }
    }
}

}  // namespace

HttpReply list_jobs(const Call& call) {
    const auth::Caller& caller = call.caller(auth::Scope::read);
    const std::vector<std::string> wanted = comma_list(call.parameter("state"));
    std::vector<GridSession> sessions;
    std::map<std::string, std::string_view> states;
    call.connection().read_consistently([&] {
        sessions = store::list_sessions(call.connection(), caller);
        if (!wanted.empty()) states = states_of(call.connection(), sessions);
    });
    pugi::xml_document document;
    const xml::Node list = document.append_child("jobs");
    for (const GridSession& session : sessions) {
        if (!wanted.empty() && std::ranges::count(wanted, states.at(session.key)) == 0) continue;
        const xml::Node entry = xml::add_element(list, "job");
        xml::add_element(entry, "id", session.key);
        if (!wanted.empty()) xml::add_element(entry, "state", states.at(session.key));
    }
    return call.reply(status_ok, list);
}

HttpReply act_on_jobs(const Call& call) {
    const std::string name = call.parameter("action");
    const auto* const action = std::ranges::find(job_actions, name, &JobAction::name);
    if (name != "status" && action == job_actions.end()) return call.not_implemented();
    pugi::xml_document document;
    const xml::Node list = document.append_child("jobs");
    name == "status" ? add_states(call, list) : add_outcomes(call, *action, list);
    return call.reply(status_created, list);  // Clients take any other status for a failure.
}

}  // namespace htcgrid::arc
