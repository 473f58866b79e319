#include "libhtcgrid/system/home.hpp"

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/host.hpp"
#include "libhtcgrid/system/lock.hpp"

namespace htcgrid {

Home::Home(const fs::path& root) : root_{fs::absolute(root)} {}

Home Home::from_environment() {
    const std::string chosen = environment_variable("HTCGRID_HOME").value_or("");
    if (!chosen.empty()) return Home{chosen};
    const std::string users = environment_variable("HOME").value_or("");
    return Home{fs::path{users.empty() ? account_of(::geteuid()).home : users} / ".htcgrid"};
}

void Home::create() const {
    try {
        if (std::error_code ignored; !fs::exists(root_, ignored)) make_private_directory(root_);
        for (const fs::path& part : {run(), database(), logs(), overflow(), partitions(), scratch()}) {
            make_private_directory(part);
        }
    } catch (const Error& error) {
        refuse("{}. Set HTCGRID_HOME to a directory of your own", error.what());
    }
}

bool Home::is_up() const {
    auto holder = RoleLock::holder(supervisor_lock());
    if (!holder) holder = RoleLock::holder(server_lock());
    if (holder && holder->host != host_name() && holder->pid <= 0) {
        fail(ErrorKind::unavailable, "the gateway in {} runs on {}: work there, or set another HTCGRID_HOME",
             quote(root_.native()), quote(holder->host));
    }
    return holder.has_value();
}

void Home::require_up() const {
    if (is_up()) return;
    if (::access(run().c_str(), X_OK) != 0 && errno == EACCES) {
        fail(ErrorKind::forbidden, "{} is another user's home: set HTCGRID_HOME to a directory of your own",
             quote(root_.native()));
    }
    fail(ErrorKind::unavailable, "no gateway is running in {}: start one with 'htcgrid up'",
         quote(root_.native()));
}

}  // namespace htcgrid
