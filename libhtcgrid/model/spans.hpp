#pragma once

#include <functional>
#include <vector>

#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/states.hpp"

namespace htcgrid {

/// Tasks of one job that are alike in all but their index: a row of the task table.
struct TaskSpan {
    JobId job{};
    IndexRange indices;
    TaskLifecycle lifecycle;
};

/// Sorts the spans, and joins neighbours that are alike where `may_join` agrees.
void coalesce(std::vector<TaskSpan>& spans, const std::function<bool(const TaskSpan&)>& may_join);

}  // namespace htcgrid
