#include "libhtcgrid/model/spans.hpp"

#include <algorithm>

namespace htcgrid {
namespace {

// Across a gap there might be another task of the job, and spans must not interleave.
bool continues(const TaskSpan& before, const TaskSpan& after) {
    return before.job == after.job && before.lifecycle == after.lifecycle && before.indices.step == 1 &&
           after.indices.step == 1 && before.indices.last == after.indices.first - 1;
}

}  // namespace

void coalesce(std::vector<TaskSpan>& spans, const std::function<bool(const TaskSpan&)>& may_join) {
    std::ranges::stable_sort(spans, {},
                             [](const TaskSpan& span) { return std::pair{span.job, span.indices.first}; });
    std::vector<TaskSpan> joined;
    for (const TaskSpan& span : spans) {
        if (!joined.empty() && continues(joined.back(), span) && may_join(span)) {
            joined.back().indices.last = span.indices.last;
        } else {
            joined.push_back(span);
        }
    }
    spans = std::move(joined);
}

}  // namespace htcgrid
