#include "workflow/farm/output_header.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

using Header = wire::FarmState::Header;

/// Returns "" if the text has fewer whole lines.
std::string_view first_lines(std::string_view text, int count) {
    std::size_t size = 0;
    for (int line = 0; line < count; ++line) {
        size = text.find('\n', size);
        if (size++ == std::string_view::npos) return "";
    }
    return text.substr(0, size);
}

}  // namespace

std::size_t repeated_header_size(Header& header, std::string_view beginning) {
    if (header.lines() == 0 || header.use() == Header::ABSENT || beginning.empty()) return 0;
    if (header.text().empty()) {
        header.set_text(std::string{first_lines(beginning, header.lines())});
        if (header.is_given() || header.text() == header.of_input()) header.set_use(Header::REPEATED);
        if (header.text().empty()) header.set_use(Header::ABSENT);
        return 0;
    }
    if (beginning.starts_with(header.text())) {
        header.set_use(Header::REPEATED);
        return header.text().size();
    }
    if (header.use() == Header::UNDECIDED) header.set_use(Header::ABSENT);
    if (!is_inferred(header)) return 0;
    refuse(
        "some results begin with {} and others do not, so it is not a header. If the program prints none, "
        "start "
        "over with --output-header 0 --restart",
        quote(trim(header.text())));
}

bool is_inferred(const Header& header) {
    return header.use() == Header::REPEATED && !header.is_given() && header.text() != header.of_input();
}

}  // namespace htcgrid::workflow
