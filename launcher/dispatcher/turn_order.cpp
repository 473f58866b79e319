#include "launcher/dispatcher/turn_order.hpp"

namespace htcgrid::dispatcher {

bool TurnOrder::Entry::operator<(const Entry& other) const {
    return std::tie(load, turn, balance->holder) < std::tie(other.load, other.turn, other.balance->holder);
}

void TurnOrder::add(const OwnerBalances& balances, const SortKey& key) {
    Users& users = users_[balances.competitor];
    if (users.jobs.empty()) competitors_.emplace(balances.competitor);
    std::set<SortKey>& jobs = users.jobs[balances.user];
    if (jobs.empty()) users.order.emplace(balances.user);
    jobs.insert(key);
}

std::size_t TurnOrder::begin_turn() {
    competitor_ = competitors_.extract(competitors_.begin()).value().balance;
    Users& users = users_.at(competitor_);
    user_ = users.order.extract(users.order.begin()).value().balance;
    std::set<SortKey>& jobs = users.jobs.at(user_);
    return std::get<3>(jobs.extract(jobs.begin()).value());
}

void TurnOrder::end_turn(const std::optional<SortKey>& key) {
    Users& users = users_.at(competitor_);
    std::set<SortKey>& jobs = users.jobs.at(user_);
    if (key) jobs.insert(*key);
    if (!jobs.empty()) users.order.emplace(user_);
    if (!users.order.empty()) competitors_.emplace(competitor_);
}

}  // namespace htcgrid::dispatcher
