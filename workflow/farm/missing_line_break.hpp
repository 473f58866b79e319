// Many programs join their lines with line breaks, and print none after the last. In a farm's output that
// line would run into the first line of the next result.
#pragma once

#include <string>
#include <string_view>

namespace htcgrid::workflow {

class MissingLineBreak {
public:
    /// Takes the pieces of one result in turn.
    void take(std::string_view piece);

    /// Returns the line break that the result needs at its end. It is empty for binary data, for a result
    /// with no line break at all, and for one whose lines each begin with theirs.
    [[nodiscard]] std::string_view text() const;

private:
    bool begins_with_line_break_ = false;
    std::string end_;  ///< The last bytes of the result.
};

}  // namespace htcgrid::workflow
