// Reads the text files that describe work, and tracks the locations in them that messages name.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/files.hpp"

namespace htcgrid::workflow {

struct SourceLocation {
    std::string file;
    int line = 0;
    friend auto operator<=>(const SourceLocation&, const SourceLocation&) = default;
};

/// Returns text such as "a.dag, line 3".
[[nodiscard]] std::string to_string(const SourceLocation& location);

/// An error whose message already names its location.
class LocatedError : public Error {
public:
    LocatedError(const SourceLocation& location, const Error& error);
};

/// Calls `work`, and adds the location to any error from it that has none.
template <class Work>
auto with_location(const SourceLocation& location, Work work) {
    try {
        return work();
    } catch (const LocatedError&) {
        throw;
    } catch (const Error& error) {
        throw LocatedError{location, error};
    }
}

template <class... Args>
[[noreturn]] void refuse_at(const SourceLocation& location, fmt::format_string<Args...> message,
                            Args&&... args) {
    throw LocatedError{location, make_error(ErrorKind::invalid, message, std::forward<Args>(args)...)};
}

/// Collects warnings. One that applies to many locations is printed only once.
class Warnings {
public:
    void add(const SourceLocation& location, const std::string& text) { locations_[text].insert(location); }
    [[nodiscard]] std::vector<std::string> lines() const;

private:
    std::map<std::string, std::set<SourceLocation>> locations_;
};

/// Returns the `plain_text` of a file, and refuses one that is not text.
[[nodiscard]] std::string read_plain_text(const fs::path& file);

struct Line {
    std::string text;
    int number = 0;
};

/// Hands out the lines of a text in HTCondor's languages.
class LineReader {
public:
    explicit LineReader(std::string_view text, int first_number = 1)
        : rest_{text}, number_{first_number - 1} {}

    /// Returns the next line that is neither blank nor a comment, trimmed. A final backslash continues it.
    [[nodiscard]] std::optional<Line> next();
    /// Returns the lines unchanged, up to one that starts with `end`. Throws if none does.
    [[nodiscard]] std::string block_until(std::string_view end);

    /// Returns the text that followed `end` on the line that closed the last block.
    [[nodiscard]] std::string_view after_block() const { return after_block_; }

private:
    std::string_view take();

    std::string_view rest_;
    std::string_view after_block_;
    int number_;
};

}  // namespace htcgrid::workflow
