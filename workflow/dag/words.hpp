#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace htcgrid::workflow {

/// What is left of one line of a DAG file.
class Words {
public:
    explicit Words(std::string_view text);

    [[nodiscard]] bool empty() const { return rest_.empty(); }
    [[nodiscard]] std::string_view rest() const { return rest_; }

    /// It may stand in double quotes. `what` is for the message if there is none.
    std::string next(std::string_view what);
    int number(std::string_view what, int least, int most);
    /// Only if it is this keyword, which is given in lower case.
    bool take(std::string_view keyword);
    /// NAME="VALUE", as VARS has it.
    std::pair<std::string, std::string> assignment();
    /// Refuses any more but a comment.
    void finish() const;

private:
    std::string quoted();

    std::string_view rest_;
};

}  // namespace htcgrid::workflow
