// Reads the table of a job's results.
#pragma once

#include <htcgrid/client.hpp>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/results.hpp"

namespace htcgrid::store {

/// What a cell holds of a long output.
enum class LongOutput {
    note,   ///< A note that says how to read it.
    whole,  ///< All of it. A page with an output that is too long even for that is refused.
};

/// A page may have fewer rows than were asked for, if their output is large.
[[nodiscard]] ResultPage result_page(db::Connection& connection, const std::string& owner, JobId job,
                                     const TaskQuery& query, LongOutput long_output);

}  // namespace htcgrid::store
