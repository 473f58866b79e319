#include "workflow/farm/output_header.hpp"

#include <algorithm>
#include <cctype>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

using Header = wire::FarmState::Header;

/// Returns "" if the text has fewer whole lines.
std::string_view first_lines(std::string_view text, int count) {
    const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
    std::size_t size = 0;
    for (int line = 0; line < count; ++line) {
        size = text.find(line_end, size);
        if (size++ == std::string_view::npos) return "";
    }
    return text.substr(0, size);
}

/// Returns the whole lines with which both texts begin.
std::string_view common_lines(std::string_view one, std::string_view other) {
    const std::string_view common = one.substr(0, std::ranges::mismatch(one, other).in1 - one.begin());
    const char line_end = one.find('\n') == std::string_view::npos ? '\r' : '\n';
    return common.substr(0, common.rfind(line_end) + 1);
}

/// Whether the text is something like 12, -0.5, 1e-3, 40% or nan.
bool is_number(std::string_view text) {
    const std::string word = lower_case(trim(text));
    return word == "nan" || word == "-nan" ||
           (word.find_first_not_of("0123456789.+-e%") == std::string::npos &&
            word.find_first_of("0123456789") != std::string::npos && !word.starts_with('e'));
}

/// Whether a number stands by itself in the text, as in "high,0" and "n=0" but not in "col1".
bool has_number(std::string_view text) {
    const auto is_in_word = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter == '-' || letter > 127;
    };
    std::string words{text};
    std::ranges::replace_if(words, std::not_fn(is_in_word), ' ');
    return std::ranges::any_of(split(words, ' '), is_number);
}

/// A line that is just one number is a result, and so is all that follows it.
std::string_view before_first_number(std::string_view lines) {
    std::size_t size = 0;
    for (std::string_view line; !(line = first_lines(lines.substr(size), 1)).empty() && !is_number(line);)
        size += line.size();
    return lines.substr(0, size);
}

[[noreturn]] void refuse_doubtful_header(std::string_view lines) {
    const auto count = std::max(std::ranges::count(lines, '\n'), std::ranges::count(lines, '\r'));
    refuse("the results begin with lines such as {}", quote(trim(lines)),
           Remedy{"run the farm's command with --output-header {} if that is a header, and with "
                  "--output-header 0 if it is not{}",
                  count, count > 1 ? ". If only some of the lines are a header, give their number" : ""});
}

[[noreturn]] void refuse_partial_header(std::string_view lines, std::string_view remedy) {
    refuse(
        "some results begin with {} and others do not, so the output cannot have one header. To join the "
        "results as they are, {}",
        quote(trim(lines)), remedy);
}

/// The first result had no header, so a later one's would be left in the middle of the output. Lines that are
/// a whole result, such as a count of 0, are taken for a header only if they are the input's.
void check_has_no_header(Header& header, std::string_view beginning, const HeaderTrial& trial) {
    const std::string_view first = first_lines(beginning, header.lines());
    if (first.empty()) return;
    bool is_header = first == header.of_input();
    const bool may_be_header = first == header.text() && first != beginning && !is_number(first);
    if (!is_header && may_be_header && !header.was_tried()) {
        // If the program fails without rows, the lines may be a header, and only the user can say.
        const std::optional<std::string> without_rows = trial();
        is_header = !without_rows || without_rows == first ||
                    (without_rows->starts_with(first) && !has_number(first));
        header.set_was_tried(!is_header);
    }
    if (is_header) refuse_partial_header(first, "run the farm's command with --output-header 0");
    header.set_text(std::string{first});
}

/// Returns where the text has these whole lines, other than at its very beginning.
std::size_t find_later_lines(std::string_view text, std::string_view lines) {
    const std::size_t end_of_previous = text.find(lines.back() + std::string{lines});
    return end_of_previous == std::string_view::npos ? end_of_previous : end_of_previous + 1;
}

/// Some programs print their header only with their first row. Data that begins two results alike usually
/// recurs further down.
bool may_be_late_header(std::string_view line, std::string_view first, std::string_view second) {
    const auto is_only_above_rows = [&](std::string_view result) {
        return line.size() < result.size() && find_later_lines(result, line) == std::string_view::npos;
    };
    return !trim(line).empty() && is_only_above_rows(first) && is_only_above_rows(second);
}

/// A program may print lines that vary, such as the time, above the input's header.
void check_for_header_below_other_lines(const Header& header, std::string_view second) {
    const std::string_view first = header.first_result();
    if (header.of_input().empty() || first.starts_with(header.of_input())) return;
    const std::size_t at = find_later_lines(first, header.of_input());
    if (at != std::string_view::npos && find_later_lines(second, header.of_input()) != std::string_view::npos)
        refuse_doubtful_header(first.substr(0, at + header.of_input().size()));
}

/// Returns the header with which the first result and the second begin, or "" if they have none.
std::string find_header(Header& header, std::string_view second, const HeaderTrial& trial) {
    const std::string_view first = header.first_result();
    const std::string_view of_input =
        first.starts_with(header.of_input()) ? header.of_input() : std::string_view{};
    const std::string_view alike = before_first_number(common_lines(first, second));
    if (alike.size() <= of_input.size()) return std::string{of_input};
    const std::optional<std::string> without_rows = trial();
    if (!without_rows) {
        const std::string_view likely = first_lines(alike, header.lines() + (of_input.empty() ? 0 : 1));
        refuse_doubtful_header(likely.empty() ? alike : likely);
    }
    header.set_was_tried(true);
    const std::string_view printed = common_lines(alike, *without_rows);
    const std::string_view own = printed.substr(std::min(printed.size(), of_input.size()));
    if (trim(own).empty()) {
        const std::string_view next = first_lines(alike.substr(of_input.size()), 1);
        if (may_be_late_header(next, first.substr(of_input.size()), second.substr(of_input.size())))
            refuse_doubtful_header(alike.substr(0, of_input.size() + next.size()));
        return std::string{of_input};
    }
    // A verdict or a table of totals is printed without rows too. Only a header has the rows added below it.
    const bool has_rows_below = printed == before_first_number(*without_rows) &&
                                std::max(first.size(), second.size()) > printed.size();
    if (!has_rows_below || has_number(own)) refuse_doubtful_header(printed);
    return std::string{printed};
}

/// Decides, by the second result, whether the results have a header.
void decide_use(Header& header, std::string_view second, const HeaderTrial& trial) {
    const std::string text = header.is_given()
                                 ? std::string{first_lines(header.first_result(), header.lines())}
                                 : find_header(header, second, trial);
    if (text.empty() && !header.is_given()) {
        check_for_header_below_other_lines(header, second);
        header.set_text(std::string{first_lines(header.first_result(), header.lines())});
        check_has_no_header(header, second, trial);
        header.set_use(Header::ABSENT);
    } else {
        header.set_text(text);
        header.set_use(Header::REPEATED);
    }
    header.clear_first_result();
}

}  // namespace

std::size_t repeated_header_size(Header& header, std::string_view beginning, const HeaderTrial& trial) {
    if (header.lines() == 0 || beginning.empty()) return 0;
    const std::string_view first = first_lines(beginning, header.lines());
    if (header.is_given() && first.empty()) {
        refuse("a result has fewer whole lines than --output-header {} says", header.lines(),
               Remedy{"start over with a lower number and --restart"});
    }
    if (header.use() == Header::ABSENT) {
        check_has_no_header(header, beginning, trial);
        return 0;
    }
    if (header.use() == Header::UNDECIDED && header.first_result().empty()) {
        header.set_first_result(std::string{beginning.substr(0, limits::header_bytes)});
        return 0;
    }
    if (header.use() == Header::UNDECIDED) decide_use(header, beginning, trial);
    if (header.use() == Header::ABSENT) return 0;
    if (header.is_given()) return first.size();
    if (beginning.starts_with(header.text())) return header.text().size();
    if (header.text() == header.of_input()) return 0;
    refuse_partial_header(header.text(), "start over with --output-header 0 --restart");
}

bool seems_to_have_header(std::string_view table) {
    const std::string_view first = first_lines(table, 1);
    return !first.empty() && !has_number(first) && has_number(first_lines(table.substr(first.size()), 1));
}

}  // namespace htcgrid::workflow
