#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace htcgrid::workflow {

/// Reads the words of one line of a DAG file.
class WordReader {
public:
    explicit WordReader(std::string_view text);

    [[nodiscard]] bool empty() const { return rest_.empty(); }
    [[nodiscard]] std::string_view rest() const { return rest_; }

    /// Returns the next word, which may be in double quotes. `what` names it in the error if it is missing.
    std::string next(std::string_view what);
    int number(std::string_view what, int least, int most);
    /// Consumes the next word only if it is this keyword, which is given in lower case.
    bool take(std::string_view keyword);
    /// Reads NAME="VALUE", as in a VARS line.
    std::pair<std::string, std::string> assignment();
    /// Throws if anything but a comment is left on the line.
    void finish() const;

private:
    std::string quoted();

    std::string_view rest_;
};

}  // namespace htcgrid::workflow
