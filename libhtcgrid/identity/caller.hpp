#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace htcgrid::identity {

/// Who is asking, as the socket, a certificate or a token has proved.
struct Caller {
    std::vector<std::string> accounts;  ///< Those that it may act as. The first is the default.
    std::string subject;                ///< Of its certificate, if that is the proof.

    [[nodiscard]] const std::string& account() const { return accounts.front(); }

    /// Certificates that share an account do not share grid resources.
    [[nodiscard]] bool owns(const std::string& owner, const std::string& creator) const {
        return std::ranges::count(accounts, owner) > 0 &&
               (subject.empty() || creator.empty() || subject == creator);
    }
};

}  // namespace htcgrid::identity
