#include "libhtcgrid/base/soft_limits.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

namespace htcgrid {
namespace {

constexpr std::array<int, Names<LimitedResource>::words.size()> rlimit_numbers{
    RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA,   RLIMIT_STACK,   RLIMIT_CORE,
    RLIMIT_RSS, RLIMIT_NPROC, RLIMIT_NOFILE, RLIMIT_MEMLOCK, RLIMIT_AS};

}  // namespace

int rlimit_number(LimitedResource resource) {
    return rlimit_numbers.at(static_cast<std::size_t>(resource));
}

std::optional<LimitedResource> resource_of_rlimit(int number) {
    const auto* const found = std::ranges::find(rlimit_numbers, number);
    if (found == rlimit_numbers.end()) return std::nullopt;
    return static_cast<LimitedResource>(found - rlimit_numbers.begin());
}

std::vector<SoftLimit> current_soft_limits() {
    std::vector<SoftLimit> all;
    for (std::size_t i = 0; i < rlimit_numbers.size(); ++i) {
        rlimit limit{};
        if (::getrlimit(rlimit_numbers.at(i), &limit) != 0) continue;
        SoftLimit& soft = all.emplace_back(SoftLimit{static_cast<LimitedResource>(i)});
        // RLIM_INFINITY is out of this range.
        if (std::in_range<std::int64_t>(limit.rlim_cur))
            soft.value = static_cast<std::int64_t>(limit.rlim_cur);
    }
    return all;
}

}  // namespace htcgrid
