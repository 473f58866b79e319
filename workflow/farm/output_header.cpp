#include "workflow/farm/output_header.hpp"

#include "libhtcgrid/base/fail.hpp"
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
    if (!is_header && first == header.text() && first != beginning && !header.was_tried()) {
        // If the program fails without rows, the lines may be a header, and only the user can say.
        const std::optional<std::string> without_rows = trial();
        is_header = !without_rows || without_rows == first;
        header.set_was_tried(!is_header);
    }
    if (is_header) refuse_partial_header(first, "run the farm's command with --output-header 0");
    header.set_text(std::string{first});
}

}  // namespace

std::size_t repeated_header_size(Header& header, std::string_view beginning, const HeaderTrial& trial) {
    if (header.lines() == 0 || beginning.empty()) return 0;
    const std::string_view first = first_lines(beginning, header.lines());
    if (header.is_given() && first.empty()) {
        refuse(
            "a result has fewer whole lines than --output-header {} says. Start over with a lower number and "
            "--restart",
            header.lines());
    }
    if (header.use() == Header::ABSENT) {
        check_has_no_header(header, beginning, trial);
        return 0;
    }
    if (header.text().empty()) {
        header.set_text(std::string{first});
        if (first == header.of_input()) header.set_use(Header::REPEATED);
        if (first.empty()) header.set_use(Header::ABSENT);
        return 0;
    }
    const bool is_alike = first == header.text();
    if (header.is_given()) {
        header.set_use(Header::REPEATED);
        return first.size();
    }
    if (header.use() == Header::UNDECIDED && !is_alike) {
        check_has_no_header(header, beginning, trial);
        header.set_use(Header::ABSENT);
    } else if (header.use() == Header::UNDECIDED) {
        const std::optional<std::string> without_rows = trial();
        if (!without_rows) {
            refuse(
                "two results begin with {}. Run the farm's command with --output-header {} if that is a "
                "header, and with --output-header 0 if it is not",
                quote(trim(first)), header.lines());
        }
        header.set_was_tried(true);
        header.set_use(without_rows->starts_with(first) ? Header::REPEATED : Header::ABSENT);
    }
    if (header.use() == Header::ABSENT || (!is_alike && header.text() == header.of_input())) return 0;
    if (!is_alike) refuse_partial_header(header.text(), "start over with --output-header 0 --restart");
    return first.size();
}

}  // namespace htcgrid::workflow
