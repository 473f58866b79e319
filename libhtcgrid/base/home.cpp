#include "libhtcgrid/base/home.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

Home::Home(const fs::path& root) : root_{fs::absolute(root)} {}

Home Home::from_environment() {
    const std::string chosen = environment_variable("HTCGRID_HOME").value_or("");
    if (!chosen.empty()) return Home{chosen};
    const std::string user_home = environment_variable("HOME").value_or("");
    return Home{fs::path{user_home.empty() ? account_of(::geteuid()).home : user_home} / ".htcgrid"};
}

void Home::create() const {
    try {
        if (std::error_code ignored; !fs::exists(root_, ignored)) make_private_directory(root_);
        for (const fs::path& directory :
             {run(), database(), logs(), overflow(), files(), partitions(), scratch()}) {
            make_private_directory(directory);
        }
    } catch (const Error& error) {
        throw with_remedy(error, Remedy{"set HTCGRID_HOME to a directory of your own"});
    }
}

bool Home::is_up() const {
    return other_host(*this) || is_gateway_lock_held(*this);
}

void Home::require_up() const {
    if (const auto host = other_host(*this)) fail_on_other_host(*this, *host);
    if (is_gateway_lock_held(*this)) return;
    if (::access(run().c_str(), X_OK) != 0 && errno == EACCES) {
        fail(ErrorKind::forbidden, "{} is another user's home", quote(root_.native()),
             Remedy{"set HTCGRID_HOME to a directory of your own"});
    }
    if (::access(site_socket, F_OK) == 0) {
        fail(ErrorKind::unavailable, "no gateway is running in {}", quote(root_.native()),
             Remedy{"to use this site's, set HTCGRID_URL=unix:{}", site_socket});
    }
    fail(ErrorKind::unavailable, "no gateway is running in {}", quote(root_.native()),
         Remedy{"start one with 'htcgrid up'"});
}

}  // namespace htcgrid
