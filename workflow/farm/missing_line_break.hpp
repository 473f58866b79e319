// Many programs join the rows of a table with line breaks, and print none after the last. In a farm's output
// that line would run into the first line of the next result.
#pragma once

#include <string>
#include <string_view>

namespace htcgrid::workflow {

class MissingLineBreak {
public:
    /// Takes the pieces of one result in turn.
    void take(std::string_view piece);

    /// Returns the line break that the result needs at its end. It is empty unless the result ends in UTF-8
    /// text. It is empty too if the result begins with a line break, since each of its lines may then begin
    /// with its own.
    [[nodiscard]] std::string_view text() const;

private:
    bool begins_with_line_break_ = false;
    std::string_view line_break_ = "\n";  ///< The kind that the result has used last.
    std::string end_;                     ///< The last bytes of the result.
};

}  // namespace htcgrid::workflow
