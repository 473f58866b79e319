#include "libhtcgrid/store/leader_election.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "schemas/service.sql.hpp"

namespace htcgrid::store {

LeaderElection::~LeaderElection() {
    try {
        if (term_) connection_.run(sql::resign_lead, role_, holder_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the lease runs out by itself
    }
}

bool LeaderElection::leads() {
    const auto now = Clock::now();
    if (term_ && now < renewed_ + interval()) return true;
    term_.reset();
    for (db::Row row : connection_.run(sql::take_lead, role_, holder_, lease_)) row.read(term_);
    renewed_ = now;
    return term_.has_value();
}

bool LeaderElection::confirm() {
    if (connection_.run(sql::confirm_lead, role_, term_).empty()) term_.reset();
    return term_.has_value();
}

std::string unique_holder() {
    return fmt::format("{} {} {}", host_name(), ::getpid(), random_token());
}

}  // namespace htcgrid::store
