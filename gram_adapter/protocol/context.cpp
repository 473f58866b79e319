#include "gram_adapter/protocol/context.hpp"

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

std::string reword_refusal(std::string refusal, const ResourceNames& names) {
    for (const auto& [cli_text, protocol_text] :
         {std::pair{"--nodes", names.nodes},
          {"--cpus", "count"},
          {"--memory", names.memory},
          {"--time", names.time},
          {"no site", "no queue"},
          {", or see 'htcgrid site add'", ""},
          {"'htcgrid info' shows the sites", "name none, or one that the index lists"}}) {
        refusal = replace_all(refusal, cli_text, protocol_text);
    }
    return refusal;
}

}  // namespace htcgrid::gram
