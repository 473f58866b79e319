// The mail that reports a job's end. It is due from the transaction that ends the job, so no crash loses it.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

struct DueMail {
    JobId job{};
    std::string owner;
    std::string address;
    int tries = 0;  ///< This counts the present one.
};

/// Returns a mail that is due, which becomes due again after `pause` unless it is finished.
[[nodiscard]] std::optional<DueMail> take_due_mail(db::Connection& connection, Duration pause);
void finish_mail(db::Connection& connection, const DueMail& mail);

}  // namespace htcgrid::store
