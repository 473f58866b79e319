#include "cli/submission/line_file.hpp"

#include <fcntl.h>

#include <algorithm>

#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::cli {
namespace {

void check_line(std::string_view line, std::string_view source, std::int64_t number) {
    if (line.find('\0') != std::string_view::npos) {
        refuse("{}, line {}: it holds a NUL byte. Give text with one entry a line", source, number);
    }
    if (std::ssize(line) > limits::argument_bytes) {
        fail(ErrorKind::too_large,
             "{}, line {}: it is {} bytes long, and the limit is {}. Pass so much in a file", source, number,
             with_commas(std::ssize(line)), with_commas(limits::argument_bytes));
    }
}

}  // namespace

std::vector<std::string> split_lines(std::string_view content, std::string_view source, Comments comments) {
    const std::string text = plain_text(content);
    std::vector<std::string> lines;
    std::string_view rest = text;
    for (std::int64_t number = 1; !rest.empty(); ++number) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
        if (trim(line).empty() || (comments == Comments::skip && trim(line).starts_with('#'))) continue;
        check_line(line, source, number);
        if (std::ssize(lines) == limits::lines_per_job) {
            fail(ErrorKind::too_large, "{} has more lines than the limit of {} a job: split it", source,
                 with_commas(limits::lines_per_job));
        }
        lines.emplace_back(line);
    }
    if (lines.empty()) refuse("{} has no lines, so there is nothing to run", source);
    return lines;
}

std::vector<std::string> read_lines(const std::string& path, Comments comments) {
    const std::string source = path == "-" ? "standard input" : printable(path);
    const Fd file = path == "-" ? Fd{::dup(STDIN_FILENO)} : open_file(path, O_RDONLY);
    const std::string content = read_up_to(file.get(), limits::request_bytes + 1, source);
    if (std::ssize(content) > limits::request_bytes) {
        fail(ErrorKind::too_large, "{} is larger than the limit of {}: split it", source,
             format_size(limits::request_bytes));
    }
    return split_lines(content, source, comments);
}

}  // namespace htcgrid::cli
