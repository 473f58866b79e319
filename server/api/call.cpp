#include "server/api/call.hpp"

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/status.hpp"

namespace htcgrid::server {

void Call::audited(const AuditEvent& event, const std::function<void()>& change) const {
    database.change([&](store::Ledger& ledger) {
        change();
        ledger.audit(event);
        // The change may have sent its hints before the commit.
        if (event.action == AuditAction::site || event.action == AuditAction::pool)
            ledger.hint().work = ledger.hint().partitions = true;
    });
}

std::string Call::status_reader() const {
    if (!context.is_site_mode || !is_local_admin()) return owner;
    return store::job_statuses(connection, std::nullopt, std::array{target().job}).front().owner;
}

std::optional<std::string> Call::chosen_user(std::optional<std::string> otherwise) const {
    const std::optional<std::string> user = parameter("user");
    if (!user && !flag("all_users")) return otherwise;
    if (user != owner && !is_local_admin())
        fail(ErrorKind::forbidden,
             "only administrators see other users' work, and only through the gateway's socket");
    return user ? std::optional{printable(*user)} : std::nullopt;
}

std::optional<TaskState> Call::state() const {
    const std::optional<std::string> name = parameter("state");
    return name ? std::optional{parse_name<TaskState>(*name)} : std::nullopt;
}

TaskQuery Call::task_query() const {
    return {.from = integer("from", 0), .limit = limit(), .state = state()};
}

store::JobQuery Call::job_query() const {
    return {JobId{integer("before", number(store::JobQuery{}.before))}, limit(), flag("unfinished")};
}

void check_user_of_empty_answer(const std::optional<std::string>& user) {
    if (user && !auth::is_subject(*user) && !find_account(*user))
        fail(ErrorKind::not_found, "this host knows no account {}, and nothing was found for that name",
             quote(*user));
}

}  // namespace htcgrid::server
