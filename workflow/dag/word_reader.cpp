#include "workflow/dag/word_reader.hpp"

#include "libhtcgrid/base/text.hpp"
#include "workflow/condor/macros.hpp"

namespace htcgrid::workflow {

WordReader::WordReader(std::string_view text) : rest_{trim(text)} {}

std::string WordReader::quoted() {
    std::string text;
    for (std::size_t at = 1; at < rest_.size(); ++at) {
        if (rest_[at] == '"') {
            rest_ = trim(rest_.substr(at + 1));
            return text;
        }
        if (rest_.substr(at, 2) == "\\\"" || rest_.substr(at, 2) == "\\\\") ++at;
        text += rest_[at];
    }
    refuse("the double quote in {} is never closed", quote(rest_));
}

std::string WordReader::next(std::string_view what) {
    if (empty()) refuse("the line ends where {} is expected", what);
    return rest_.starts_with('"') ? quoted() : std::string{take_word(rest_)};
}

int WordReader::number(std::string_view what, int least, int most) {
    const std::string word = next(what);
    const auto value = to_integer<int>(std::string_view{word}.substr(word.starts_with('+') ? 1 : 0));
    if (!value || *value < least || *value > most)
        refuse("{} must be a whole number from {} to {}, and not {}", what, with_commas(least),
               with_commas(most), quote(word));
    return *value;
}

bool WordReader::take(std::string_view keyword) {
    std::string_view rest = rest_;
    if (lower_case(take_word(rest)) != keyword || rest.starts_with('=')) return false;
    rest_ = rest;
    return true;
}

std::pair<std::string, std::string> WordReader::assignment() {
    const std::size_t equals = rest_.find('=');
    const std::string name{trim(rest_.substr(0, equals))};
    if (equals == std::string_view::npos ||
        !is_macro_name(std::string_view{name}.substr(name.starts_with('+') ? 1 : 0)) ||
        !trim(rest_.substr(equals + 1)).starts_with('"'))
        refuse("{} is not of the form NAME=\"VALUE\"", quote(rest_));
    rest_ = trim(rest_.substr(equals + 1));
    return {name, quoted()};
}

void WordReader::finish() const {
    if (!empty() && !rest_.starts_with('#')) refuse("{} is not expected here", quote(rest_));
}

}  // namespace htcgrid::workflow
