// The text files that describe work, and the places in them that messages name.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::workflow {

struct Place {
    std::string file;
    int line = 0;
    friend auto operator<=>(const Place&, const Place&) = default;
};

/// "a.dag, line 3".
[[nodiscard]] std::string to_string(const Place& place);

/// An error whose message names its place already.
class PlacedError : public Error {
public:
    PlacedError(const Place& place, const Error& error);
};

/// Adds the place to an error that has none.
template <class Work>
auto at(const Place& place, Work work) {
    try {
        return work();
    } catch (const PlacedError&) {
        throw;
    } catch (const Error& error) {
        throw PlacedError{place, error};
    }
}

template <class... Args>
[[noreturn]] void refuse_at(const Place& place, fmt::format_string<Args...> message, Args&&... args) {
    throw PlacedError{place, Error{ErrorKind::invalid, fmt::format(message, std::forward<Args>(args)...)}};
}

/// A warning that many places earn is given once.
class Warnings {
public:
    void add(const Place& place, const std::string& text) { places_[text].insert(place); }
    [[nodiscard]] std::vector<std::string> lines() const;

private:
    std::map<std::string, std::set<Place>> places_;
};

/// In UTF-8, with no byte-order mark, and with lines that end in \n alone.
[[nodiscard]] std::string plain_text(std::string_view content);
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

    /// Trimmed, joined where one ends in a backslash, and neither blank nor a comment.
    [[nodiscard]] std::optional<Line> next();
    /// The lines as they are, up to one that starts with `end`. Throws if none does.
    [[nodiscard]] std::string block_until(std::string_view end);

    /// What followed that end on its line.
    [[nodiscard]] std::string_view after_block() const { return after_block_; }

private:
    std::string_view take();

    std::string_view rest_;
    std::string_view after_block_;
    int number_;
};

/// Removes the first word, and the blanks around it.
std::string_view take_word(std::string_view& text);

}  // namespace htcgrid::workflow
