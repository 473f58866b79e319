// A share is the weight and the limits of one user, group or project.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid {

enum class ShareKind { user, group, project };

template <>
struct Names<ShareKind> {
    static constexpr std::array words{"user", "group", "project"};
};

/// The share of this user has the values for each user who has none of their own.
inline constexpr const char* each_user = "*";

struct ShareHolder {
    ShareKind kind = ShareKind::user;
    std::string name{};

    friend auto operator<=>(const ShareHolder&, const ShareHolder&) = default;
};

struct ShareTerms {
    std::optional<double> weight{};
    std::optional<int> max_cores{};
    std::optional<int> max_gpus{};
    std::optional<std::int64_t> max_stored{};
    std::optional<double> core_hours{};
    /// Who may submit to a project: accounts, and Unix groups with an @ in front. If it is empty, anybody
    /// may.
    std::vector<std::string> members{};

    /// Whether it has a limit that depends on which tasks are running.
    [[nodiscard]] bool limits_running() const { return max_cores || max_gpus || core_hours; }
};

struct Share : ShareHolder, ShareTerms {};

/// What is known of a holder without looking at the running tasks.
struct PastUse {
    std::int64_t stored = 0;
    /// The mean number of cores in use, in which older use counts for less.
    double recent_cores = 0;
};

/// All shares, with what is needed to apply them.
struct ShareTable {
    std::map<ShareHolder, ShareTerms> terms{};
    std::map<std::string, std::string> groups{};  ///< The group that each user's work counts for.
    std::map<ShareHolder, PastUse> past{};

    /// Returns the owner, and then their group and the project, if those have shares.
    [[nodiscard]] std::vector<ShareHolder> holders_of(const std::string& owner,
                                                      const std::string& project) const;
    /// A user's terms are completed from those of `each_user`.
    [[nodiscard]] ShareTerms terms_of(const ShareHolder& holder) const;
    void add_past_use(const std::string& owner, const std::string& project, const PastUse& use);
    [[nodiscard]] bool has_budgets() const;
};

/// Throws if the share is malformed.
void validate(const Share& share);

/// Whether the account, which is in these Unix groups, may submit to a project with these terms.
[[nodiscard]] bool is_member(const ShareTerms& terms, const std::string& account,
                             const std::vector<std::string>& groups);

/// Returns text such as "group 'physics'".
[[nodiscard]] std::string describe_holder(const ShareHolder& holder);

/// Returns text such as "weight 3, max-cores 100".
[[nodiscard]] std::string describe_terms(const ShareTerms& terms);

}  // namespace htcgrid
