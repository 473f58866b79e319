// Reads the table of a job's results.
#pragma once

#include <htcgrid/client.hpp>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/results.hpp"

namespace htcgrid::store {

/// A page may have fewer rows than were asked for, if their output is large. In place of a long output, its
/// cell says how to read it.
[[nodiscard]] ResultPage result_page(db::Connection& connection, const std::string& owner, JobId job,
                                     const TaskQuery& query);

}  // namespace htcgrid::store
