#include "libhtcgrid/db/backend.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/db/connection.hpp"
#include "schemas/server_state.sql.hpp"

namespace htcgrid::db {

BackendState probe_backend(const std::string& conninfo, const Backend& backend) {
    const auto began = std::chrono::steady_clock::now();
    try {
        const Rows rows =
            Connection::for_brief_statements(conninfo).run(sql::probe_backend, backend.pid, backend.started);
        if (rows.empty()) return BackendState::gone;
        return rows.front().next<bool>() ? BackendState::waiting_on_client : BackendState::working;
    } catch (const Error&) {
        // libpq has no code for a timeout, but a refusal comes quickly.
        const bool has_timed_out = std::chrono::steady_clock::now() - began >= brief_statement_limit / 2;
        return has_timed_out ? BackendState::server_silent : BackendState::unknown;
    }
}

void terminate_backend(const std::string& conninfo, const Backend& backend) {
    try {
        Connection::for_brief_statements(conninfo).run(sql::terminate_backend, backend.pid, backend.started);
    } catch (const Error&) {  // NOLINT(*-empty-catch): PostgreSQL ends a stalled transaction by itself
    }
}

std::optional<std::string> SilenceMonitor::evaluate(BackendState state) {
    constexpr Duration longest_pause = std::chrono::seconds{10};
    constexpr Duration longest_unknown = std::chrono::minutes{2};
    silence_ += pause_;
    unknown_for_ = state == BackendState::unknown ? unknown_for_ + pause_ : Duration{};
    pause_ = state == BackendState::working ? std::min(2 * pause_, longest_pause) : shortest_pause;
    // One such probe proves nothing, since the answer may have been on its way at that moment.
    const bool is_waiting = state == BackendState::waiting_on_client;
    if (std::exchange(was_waiting_on_client_, is_waiting) && is_waiting)
        return "PostgreSQL is waiting for us, so the data is lost on the way";
    if (state == BackendState::gone) return "its process at PostgreSQL has ended";
    if (state == BackendState::server_silent) return "a new connection gets no answer either";
    if (unknown_for_ >= longest_unknown) return "new connections are refused";
    return std::nullopt;
}

}  // namespace htcgrid::db
