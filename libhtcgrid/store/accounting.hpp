// Each job has a record of what it has used. The record is made with the job, grows in the transactions that
// record its attempts, and is never deleted.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/admin.hpp"

namespace htcgrid::store {

/// Returns the records in the order in which their jobs have ended.
[[nodiscard]] api::AccountingPage read_job_records(db::Connection& connection,
                                                   const api::AccountingQuery& query);

}  // namespace htcgrid::store
