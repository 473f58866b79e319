// Notices that the database has been restored, copied or failed over, and so may have forgotten what happened
// after some moment. Three things then follow.
//   1. Job numbers skip far ahead, past any that may have been given out since that moment.
//   2. Tasks that it shows as waiting may have been started since, and may still run on a node that is out of
//      contact. So its jobs start no task until every such node has killed its tasks.
//   3. Tasks that it shows as running may have sent output since, which is now lost. So they run again.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// What a starting service knows, and the database does not.
struct ServiceFacts {
    Duration restore_wait{};  ///< How long a task can outlive its launcher's last contact.
    std::string data_stamp;   ///< In personal mode, a text that differs for each copy of the data directory.
};

/// A service calls this when it starts. Each new connection that will change jobs calls it without `facts`.
void check_installation(db::Connection& connection, const std::optional<ServiceFacts>& facts = {});

/// How much longer the job must wait after a restore, if it must.
[[nodiscard]] std::optional<Duration> restore_wait_of(db::Connection& connection, JobId job);

}  // namespace htcgrid::store
