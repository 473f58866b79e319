#include "workflow/source.hpp"

#include <algorithm>

#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {

std::string to_string(const SourceLocation& location) {
    return location.line == 0 ? printable(location.file)
                              : fmt::format("{}, line {}", printable(location.file), location.line);
}

LocatedError::LocatedError(const SourceLocation& location, const Error& error)
    : Error{about(to_string(location), error)} {}

std::vector<std::string> Warnings::lines() const {
    constexpr std::size_t most = 30;
    std::multimap<SourceLocation, std::string> in_order;
    for (const auto& [text, locations] : locations_) {
        const std::string others =
            locations.size() == 1
                ? ""
                : fmt::format(" (and in {})", count_of(std::ssize(locations) - 1, "more place"));
        in_order.emplace(*locations.begin(), text + others);
    }
    std::vector<std::string> all;
    for (const auto& [location, text] : in_order) {
        if (all.size() == most) {
            all.push_back("and " + count_of(std::ssize(in_order) - std::ssize(all), "more warning"));
            break;
        }
        all.push_back(location.file.empty() ? text : fmt::format("{}: {}", to_string(location), text));
    }
    return all;
}

std::string read_plain_text(const fs::path& file) {
    std::string text = plain_text(read_file(file, limits::workflow_file_bytes));
    if (text.find('\0') != std::string::npos)
        refuse("{} holds a NUL byte, so it is not text", quote(file.native()));
    return text;
}

std::string_view LineReader::take() {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++number_;
    return line;
}

std::optional<Line> LineReader::next() {
    std::optional<Line> line;
    while (!rest_.empty()) {
        const std::string_view text = trim(take());
        if (text.starts_with('#') || (text.empty() && !line)) continue;
        if (!line) line = Line{.number = number_};
        line->text += text;
        if (!text.ends_with('\\')) break;
        line->text.pop_back();
    }
    return line;
}

std::string LineReader::block_until(std::string_view end) {
    std::string block;
    while (!rest_.empty()) {
        const std::string_view line = take();
        if (trim(line).starts_with(end)) {
            after_block_ = trim(line).substr(end.size());
            return block;
        }
        block.append(line).push_back('\n');
    }
    refuse("no line with {} ends what starts here", quote(end));
}

}  // namespace htcgrid::workflow
