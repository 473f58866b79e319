// The lines of HTCondor's GAHP protocol: words between spaces, with a backslash before any space, backslash,
// CR or LF within one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace htcgrid::condor {

using Words = std::vector<std::string>;

class LineReader {
public:
    /// Returns the lines that these bytes complete. A line that exceeds the size limit is returned with no
    /// words.
    [[nodiscard]] std::vector<Words> consume(std::string_view bytes);

private:
    void add(char character);

    Words words_{""};
    std::int64_t size_ = 0;
    bool is_escaped_ = false;
};

/// Returns the line without its newline. An empty word is written as NULL.
[[nodiscard]] std::string join_words(const Words& words);

}  // namespace htcgrid::condor
