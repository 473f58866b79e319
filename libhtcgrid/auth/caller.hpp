#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace htcgrid::auth {

/// Who is asking, as the socket, a certificate or a token has proved.
struct Caller {
    std::vector<std::string> accounts;  ///< The accounts that it may act as. The first is the default.
    std::string subject;                ///< The subject of its certificate, if it used one.

    [[nodiscard]] const std::string& account() const { return accounts.front(); }

    /// Whether the caller owns a grid resource. Two certificates that map to one account do not own each
    /// other's resources.
    [[nodiscard]] bool owns(const std::string& owner, const std::string& creator) const {
        return std::ranges::count(accounts, owner) > 0 &&
               (subject.empty() || creator.empty() || subject == creator);
    }
};

}  // namespace htcgrid::auth
