#include "gram_adapter/protocol/context.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::gram {

auth::Caller choose_account(auth::Caller caller, const std::string& account, std::string_view what) {
    if (account.empty()) return caller;
    const auto chosen = std::ranges::find(caller.accounts, account);
    if (chosen == caller.accounts.end())
        fail(ErrorKind::forbidden, "{} {} is not one of your accounts", what, quote(account));
    std::iter_swap(caller.accounts.begin(), chosen);
    return caller;
}

Error with_own_remedy(const FitError& fit_error, const ResourceNames& names) {
    ErrorText text = fit_error.text();
    switch (fit_error.obstacle()) {
        case Obstacle::site: text.remedy = "name no queue, or one that the index lists"; break;
        case Obstacle::nodes: text.remedy = fmt::format("lower {}", names.nodes); break;
        case Obstacle::cores: text.remedy = "lower count"; break;
        case Obstacle::memory: text.remedy = fmt::format("lower {}", names.memory); break;
        case Obstacle::time: text.remedy = fmt::format("lower {}", names.time); break;
        case Obstacle::group:
        case Obstacle::named: break;
    }
    return {fit_error.kind(), std::move(text)};
}

}  // namespace htcgrid::gram
