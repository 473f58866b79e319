#include "libhtcgrid/model/shares.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/amounts.hpp"

namespace htcgrid {
namespace {

bool is_share_label(const std::string& text) {
    return !text.empty() && printable(text) == text && std::ssize(text) <= limits::label_bytes;
}

}  // namespace

std::vector<ShareHolder> ShareTable::holders_of(const std::string& owner, const std::string& project) const {
    std::vector<ShareHolder> holders{{ShareKind::user, owner}};
    const auto add_if_it_has_a_share = [&](ShareHolder holder) {
        if (terms.contains(holder)) holders.push_back(std::move(holder));
    };
    if (const auto group = groups.find(owner); group != groups.end())
        add_if_it_has_a_share({ShareKind::group, group->second});
    add_if_it_has_a_share({ShareKind::project, project});
    return holders;
}

ShareTerms ShareTable::terms_of(const ShareHolder& holder) const {
    const auto own = terms.find(holder);
    ShareTerms result = own == terms.end() ? ShareTerms{} : own->second;
    const auto common = terms.find({ShareKind::user, each_user});
    if (holder.kind != ShareKind::user || common == terms.end()) return result;
    const auto complete = [&](auto ShareTerms::* member) {
        if (!(result.*member)) result.*member = common->second.*member;
    };
    complete(&ShareTerms::weight);
    complete(&ShareTerms::max_cores);
    complete(&ShareTerms::max_gpus);
    complete(&ShareTerms::max_stored);
    complete(&ShareTerms::core_hours);
    return result;
}

void ShareTable::add_past_use(const std::string& owner, const std::string& project, const PastUse& use) {
    for (const ShareHolder& holder : holders_of(owner, project)) {
        PastUse& sum = past[holder];
        sum.stored += use.stored;
        sum.recent_cores += use.recent_cores;
    }
}

bool ShareTable::has_budgets() const {
    return std::ranges::any_of(terms, [](const auto& entry) { return entry.second.core_hours.has_value(); });
}

void validate(const Share& share) {
    if (!is_share_label(share.name))
        refuse("the name of a {} is one line of 1 to {} bytes", name_of(share.kind), limits::label_bytes);
    if (to_amount(share.weight.value_or(1), "the weight") == 0)
        refuse("the weight must be above 0", Remedy{"to stop somebody's tasks, set their most cores to 0"});
    static_cast<void>(to_amount(share.core_hours.value_or(0), "the budget"));
    if (share.max_cores.value_or(0) < 0 || share.max_gpus.value_or(0) < 0 || share.max_stored.value_or(0) < 0)
        refuse("a limit cannot be below 0");
    if (!share.members.empty() && share.kind != ShareKind::project) refuse("only a project has members");
    for (const std::string& member : share.members) {
        if (!is_share_label(member) || member.find(',') != std::string::npos)
            refuse("{} is not an account, or a group with an @ in front", quote(member));
    }
}

bool is_member(const ShareTerms& terms, const std::string& account, const std::vector<std::string>& groups) {
    return terms.members.empty() || std::ranges::any_of(terms.members, [&](const std::string& member) {
               return member.starts_with('@') ? std::ranges::count(groups, member.substr(1)) > 0
                                              : member == account;
           });
}

std::string describe_holder(const ShareHolder& holder) {
    if (holder.kind == ShareKind::user && holder.name == each_user) return "each user";
    return fmt::format("{} {}", name_of(holder.kind), quote(holder.name));
}

std::string describe_terms(const ShareTerms& terms) {
    std::vector<std::string> parts;
    if (terms.weight) parts.push_back(fmt::format("weight {}", *terms.weight));
    if (terms.max_cores) parts.push_back(fmt::format("max-cores {}", *terms.max_cores));
    if (terms.max_gpus) parts.push_back(fmt::format("max-gpus {}", *terms.max_gpus));
    if (terms.max_stored) parts.push_back("max-stored " + format_size(*terms.max_stored));
    if (terms.core_hours) parts.push_back(fmt::format("core-hours {}", *terms.core_hours));
    if (!terms.members.empty()) parts.push_back(fmt::format("members {}", fmt::join(terms.members, ",")));
    return parts.empty() ? "no weight and no limits" : fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace htcgrid
