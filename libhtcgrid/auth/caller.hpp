#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <htcgrid/task.hpp>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::auth {

/// What a grid token allows. Every other credential allows all of this.
enum class Scope { read, create, modify, cancel };

}  // namespace htcgrid::auth

template <>
struct htcgrid::Names<htcgrid::auth::Scope> {
    static constexpr std::array words{"compute.read", "compute.create", "compute.modify", "compute.cancel"};
};

namespace htcgrid::auth {

inline constexpr std::array all_scopes{Scope::read, Scope::create, Scope::modify, Scope::cancel};

/// Whether the name is that of a certificate or of a grid token's holder, and not of an account.
[[nodiscard]] inline bool is_subject(std::string_view name) {
    return name.starts_with('/') || name.starts_with("https://");
}

/// Who is asking, as the socket, a certificate or a token has proved.
struct Caller {
    std::vector<std::string> accounts;  ///< The accounts that it may act as. The first is the default.
    std::string subject{};  ///< The subject of its certificate, or ISSUER,SUBJECT of its grid token.
    std::string project{};  ///< The project that a mapping rule has given it, if any.
    std::set<Scope> missing_scopes{};
    std::optional<Timestamp> expiry{};  ///< When its certificate or grid token expires.

    [[nodiscard]] const std::string& account() const { return accounts.front(); }

    /// Whether the caller owns a grid resource. Two subjects that map to one account do not own each other's
    /// resources.
    [[nodiscard]] bool owns(const std::string& owner, const std::string& creator) const {
        return std::ranges::count(accounts, owner) > 0 &&
               (subject.empty() || creator.empty() || subject == creator);
    }

    void require(Scope scope) const {
        if (missing_scopes.contains(scope))
            fail(ErrorKind::forbidden, "the token of {} lacks the scope {}", quote(subject), name_of(scope));
    }

    void require_all_scopes() const {
        for (const Scope scope : all_scopes) require(scope);
    }

    /// Returns the project for a job that asks for that one, or for none. It throws if the caller has
    /// another.
    [[nodiscard]] std::string project_for(const std::string& asked) const {
        if (project.empty() || asked == project) return asked;
        if (asked.empty()) return project;
        fail(ErrorKind::forbidden, "your credential is for the project {}, and not for {}", quote(project),
             quote(asked));
    }
};

}  // namespace htcgrid::auth
