// A session is a grid job of one task whose client uploads its inputs after the submission, downloads its
// outputs, and then has it cleaned. No directory stands for it: its files are the job's, in the file store.
#pragma once

#include <map>

#include "gram_adapter/store/grid_jobs.hpp"

namespace htcgrid::store {

struct GridSession {
    GridJobId id{};
    std::string key;
    std::string owner;
    std::string subject;
    JobId job{};
    bool awaits_inputs = false;
    std::optional<std::string> failure;  ///< Why the gateway has cancelled the job.
};

struct SessionInput {
    std::string name;
    bool executable = false;
    std::optional<std::string> digest{};  ///< It is absent until the whole file has arrived.
    std::int64_t size = 0;
};

/// Call this in the transaction that submits the grid job, which must be held if it has any inputs.
void add_session(Ledger& ledger, const GridJob& job, const std::vector<SessionInput>& inputs,
                 Duration upload_timeout);

/// Returns those of the sessions that exist and are the caller's, by their keys.
[[nodiscard]] std::map<std::string, GridSession> find_sessions(db::Connection& connection,
                                                               const auth::Caller& caller,
                                                               const std::vector<std::string>& keys);
[[nodiscard]] std::vector<GridSession> list_sessions(db::Connection& connection, const auth::Caller& caller);

[[nodiscard]] std::vector<SessionInput> read_session_inputs(db::Connection& connection,
                                                            const GridSession& session);
[[nodiscard]] std::optional<SessionInput> find_session_input(db::Connection& connection,
                                                             const GridSession& session,
                                                             const std::string& name);

/// Notes that the client is at work. Returns false if the job takes no more inputs.
bool postpone_uploads(db::Connection& connection, const GridSession& session, Duration upload_timeout);
/// Records a stored file as an input, and starts the job if it was the last. Once the job has started, only a
/// repeat of an earlier upload succeeds.
void put_session_input(Database& database, const GridSession& session, const SessionInput& input,
                       Duration upload_timeout);
/// The job then waits for that file again. Returns false if the job takes no more inputs.
[[nodiscard]] bool remove_session_input(Database& database, const GridSession& session,
                                        const std::string& name, Duration upload_timeout);

void cancel_session(Database& database, const GridSession& session);
/// Cancels the job and invalidates its key. Its files are deleted once it has ended, and its record stays.
void clean_session(Database& database, const GridSession& session);

/// Fails the jobs whose inputs are overdue, and deletes the files of cleaned ones. Returns when more will be
/// due.
[[nodiscard]] std::optional<Duration> reap_sessions(Database& database);

}  // namespace htcgrid::store
