#include "libhtcgrid/model/drains.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

std::string without_domain(const std::string& host) {
    return host.substr(0, host.find('.'));
}

/// Letter case does not count, and a domain counts only if both names have one.
bool is_same_host(const std::string& one, const std::string& other) {
    const std::string first = lower_case(one);
    const std::string second = lower_case(other);
    return first == second || first == without_domain(second) || without_domain(first) == second;
}

/// Names that may stand for the same site or node have the same key.
std::string key_of_name(const std::string& name) {
    return lower_case(without_domain(name));
}

std::string key_of_drain(const Drain& drain) {
    return key_of_name(drain.name);
}

std::string in_parentheses(const std::string& text) {
    return text.empty() ? "" : fmt::format(" ({})", text);
}

}  // namespace

bool Drain::covers(const std::string& site, const std::string& host) const {
    if (scope != DrainScope::node) return scope == DrainScope::gateway || name == site;
    return (scheduler.empty() || scheduler == site) && is_same_host(name, host);
}

DrainList::DrainList(std::vector<Drain> drains) : drains_{std::move(drains)} {
    std::ranges::stable_sort(drains_, {}, key_of_drain);
}

std::vector<const Drain*> DrainList::covering(const std::string& site, const std::string& host) const {
    std::vector<const Drain*> found;
    if (drains_.empty()) return found;
    for (const std::string& key : std::set{std::string{}, key_of_name(site), key_of_name(host)}) {
        for (const Drain& drain : std::ranges::equal_range(drains_, key, {}, key_of_drain)) {
            if (drain.covers(site, host)) found.push_back(&drain);
        }
    }
    return found;
}

const Drain* DrainList::find(const std::string& site, const std::string& host) const {
    const std::vector<const Drain*> found = covering(site, host);
    return found.empty() ? nullptr : *std::ranges::max_element(found, {}, &Drain::is_overdue);
}

bool DrainList::is_drained_by_scheduler(const std::string& site, const std::string& host) const {
    return std::ranges::count(covering(site, host), site, &Drain::scheduler) > 0;
}

std::string describe_scope(const Drain& drain) {
    if (drain.scope == DrainScope::gateway) return "the gateway";
    return fmt::format("{} {}", name_of(drain.scope), quote(drain.name));
}

std::string describe_drain(const Drain& drain) {
    return fmt::format("{} is Draining{}{}", describe_scope(drain),
                       drain.scheduler.empty() ? "" : " in its scheduler", in_parentheses(drain.reason));
}

std::string describe_closure(const std::string& message) {
    return "the gateway is Closed to new jobs" + in_parentheses(message);
}

}  // namespace htcgrid
