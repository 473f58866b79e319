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

}  // namespace

std::size_t repeated_header_size(Header& header, std::string_view beginning, const HeaderTrial& trial) {
    if (header.lines() == 0 || header.use() == Header::ABSENT || beginning.empty()) return 0;
    const std::string_view first = first_lines(beginning, header.lines());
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
    if (header.use() == Header::UNDECIDED) {
        const std::optional<std::string> without_rows = is_alike ? trial() : "";
        if (!without_rows) {
            refuse(
                "two results begin with {}. Run the farm's command with --output-header {} if that is a "
                "header, and "
                "with --output-header 0 if it is not",
                quote(trim(first)), header.lines());
        }
        header.set_use(is_alike && without_rows->starts_with(first) ? Header::REPEATED : Header::ABSENT);
    }
    if (header.use() == Header::ABSENT || (!is_alike && header.text() == header.of_input())) return 0;
    if (is_alike) return first.size();
    refuse(
        "some results begin with {} and others do not, so it is not a header. If the program prints none, "
        "start "
        "over with --output-header 0 --restart",
        quote(trim(header.text())));
}

}  // namespace htcgrid::workflow
