#include "libhtcgrid/auth/grid_map.hpp"

#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::auth {
namespace {

std::size_t closing_quote(std::string_view line) {
    for (std::size_t at = 1; at < line.size(); ++at) {
        if (line[at] == '"') return at;
        if (line[at] == '\\') ++at;
    }
    refuse("the quotation mark is never closed");
}

}  // namespace

GridMap::GridMap(std::string_view text) {
    const std::string unix_text = plain_text(text);
    int number = 0;
    for (std::string_view rest = unix_text; !rest.empty();) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
        ++number;
        try {
            if (!trim(line).empty() && !trim(line).starts_with('#')) add_line(trim(line));
        } catch (const Error& error) {
            problems_.push_back(fmt::format(R"(line {}: {}; write it like: "/O=Grid/CN=Your Name" account)",
                                            number, error.what()));
        }
    }
}

void GridMap::add_line(std::string_view line) {
    if (!is_utf8(line) || line.find('\0') != std::string_view::npos) refuse("it is not UTF-8 text");
    const bool is_quoted = line.starts_with('"');
    const std::size_t end =
        is_quoted ? closing_quote(line) : std::min(line.find_first_of(" \t"), line.size());
    const std::string_view subject = is_quoted ? line.substr(1, end - 1) : line.substr(0, end);
    if (!subject.starts_with('/')) refuse("{} does not start with /", quote(subject));
    const std::string_view rest = line.substr(std::min(end + 1, line.size()));
    const std::vector<std::string> named = comma_list(rest.substr(0, rest.find('#')));
    if (named.empty()) refuse("it names no account");
    for (const std::string& account : named) {
        if (account.find_first_of(" \t\"/") != std::string::npos)
            refuse("{} is not an account", quote(account));
    }
    std::vector<std::string>& accounts = accounts_[comparable_name(unescape_name(subject))];
    accounts.insert(accounts.end(), named.begin(), named.end());
}

std::vector<std::string> GridMap::accounts_of(std::string_view subject) const {
    const auto found = accounts_.find(comparable_name(subject));
    return found == accounts_.end() ? std::vector<std::string>{} : found->second;
}

}  // namespace htcgrid::auth
