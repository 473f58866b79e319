#include "cli/submission/line_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <utility>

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
        refuse("{}, line {}: it holds a NUL byte", source, number, Remedy{"give text with one entry a line"});
    }
    if (std::ssize(line) > limits::argument_bytes) {
        fail(ErrorKind::too_large, "{}, line {}: it is {} bytes long, and the limit is {}", source, number,
             with_commas(std::ssize(line)), with_commas(limits::argument_bytes),
             Remedy{"pass so much in a file"});
    }
}

/// Turns the lines of a list of commands into whole commands, as a shell, swarm and disBatch read them.
class CommandJoiner {
public:
    /// Returns the command that this line ends, if it ends one.
    std::optional<std::string> add(std::string_view line) {
        if (unfinished_.empty() && trim(line).starts_with('#')) read_comment(line.substr(line.find('#')));
        if (unfinished_.empty() && (trim(line).empty() || trim(line).starts_with('#'))) return std::nullopt;
        if (ends_with_backslash(line)) {
            unfinished_.append(line).push_back('\n');
            return std::nullopt;
        }
        if (ends_with_backslash(trim(line)))
            refuse("it ends with a backslash and then a space, which does not continue it",
                   Remedy{"remove the space"});
        return prefix_ + std::exchange(unfinished_, {}).append(line) + suffix_;
    }

    [[nodiscard]] bool is_unfinished() const { return !unfinished_.empty(); }

private:
    static bool ends_with_backslash(std::string_view line) {
        return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
    }

    void read_comment(std::string_view comment) {
        const std::string lower = replace_all(lower_case(comment), "\t", " ") + " ";
        if (lower.starts_with("#swarm ") &&
            trim(comment.substr(comment.find_first_of(" \t") + 1)).starts_with('-'))
            refuse("a #SWARM directive cannot be honoured",
                   Remedy{"remove it, and give options such as --cpus, --memory and --time"});
        if (!lower.starts_with("#disbatch ")) return;
        for (const auto& [directive, text] :
             {std::pair{"#disbatch prefix ", &prefix_}, {"#disbatch suffix ", &suffix_}}) {
            if (!lower.starts_with(directive)) continue;
            *text = comment.substr(std::min(std::string_view{directive}.size(), comment.size()));

            return;
        }
        refuse("{} cannot be honoured. {}", quote(comment),
               lower.find("barrier") == std::string::npos
                   ? "Of disBatch's directives only PREFIX and SUFFIX can; for REPEAT, use --array"
                   : "Submit what follows it as a second job, with --after");
    }

    std::string unfinished_;
    std::string prefix_;
    std::string suffix_;
};

}  // namespace

std::vector<std::string> split_lines(std::string_view content, std::string_view source, Comments comments) {
    const std::string text = plain_text(content);
    std::vector<std::string> lines;
    std::string_view rest = text;
    CommandJoiner joiner;
    for (std::int64_t number = 1; !rest.empty(); ++number) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
        std::optional<std::string> entry;
        if (comments == Comments::skip) {
            entry = with_subject([&] { return fmt::format("{}, line {}", source, number); },
                                 [&] { return joiner.add(line); });
        } else if (!trim(line).empty()) {
            entry = line;
        }
        if (!entry) continue;
        check_line(*entry, source, number);
        if (std::ssize(lines) == limits::lines_per_job) {
            fail(ErrorKind::too_large, "{} has more lines than the limit of {} a job", source,
                 with_commas(limits::lines_per_job), Remedy{"split it"});
        }
        lines.push_back(std::move(*entry));
    }
    if (joiner.is_unfinished())
        refuse("{} ends with a backslash, so its last command is not complete", source);
    if (lines.empty()) refuse("{} has no lines, so there is nothing to run", source);
    return lines;
}

std::string name_of_source(const std::string& path) {
    return path == "-" ? "standard input" : printable(path);
}

std::string read_source(const std::string& path) {
    const std::string source = name_of_source(path);
    const Fd file = path == "-" ? Fd{::dup(STDIN_FILENO)} : open_file(path, O_RDONLY);
    std::string content = read_up_to(file.get(), limits::request_bytes + 1, source);
    if (std::ssize(content) > limits::request_bytes) {
        fail(ErrorKind::too_large, "{} is larger than the limit of {}", source,
             format_size(limits::request_bytes), Remedy{"split it"});
    }
    return content;
}

std::vector<std::string> read_lines(const std::string& path, Comments comments) {
    return split_lines(read_source(path), name_of_source(path), comments);
}

}  // namespace htcgrid::cli
