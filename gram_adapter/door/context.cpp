#include "gram_adapter/door/context.hpp"

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"

namespace htcgrid::gram {

identity::Caller choose_account(identity::Caller caller, const std::string& account, std::string_view what) {
    if (account.empty()) return caller;
    const auto chosen = std::ranges::find(caller.accounts, account);
    if (chosen == caller.accounts.end())
        fail(ErrorKind::forbidden, "{} {} is not one of your accounts", what, quote(account));
    std::iter_swap(caller.accounts.begin(), chosen);
    return caller;
}

std::string reword(std::string refusal, const Vocabulary& words) {
    for (const auto& [ours, theirs] :
         {std::pair{"--nodes", words.nodes},
          {"--cpus", "count"},
          {"--memory", words.memory},
          {"--time", words.time},
          {"no site", "no queue"},
          {", or see 'htcgrid site add'", ""},
          {"'htcgrid info' shows the sites", "name none, or one that the index lists"}}) {
        refusal = replace_all(refusal, ours, theirs);
    }
    return refusal;
}

}  // namespace htcgrid::gram
