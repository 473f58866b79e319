#include "workflow/batch/slurm_names.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

// The digits of the job and the index must stay below one of these. The lead is ten more than the number of
// the index's digits, times that limit.
constexpr std::int64_t short_id_limit = 100'000'000;
constexpr std::int64_t long_id_limit = 100'000'000'000'000'000;
constexpr int least_lead = 10;
constexpr int most_index_digits = 10;

}  // namespace

std::int64_t slurm_id_of_task(JobId job, TaskIndex index) {
    const std::int64_t digits =
        to_integer<std::int64_t>(fmt::format("{}{}", static_cast<std::int64_t>(job), index)).value_or(0);
    const std::int64_t lead = least_lead + std::ssize(std::to_string(index));
    return lead * (digits < short_id_limit ? short_id_limit : long_id_limit) + digits;
}

std::string slurm_id_of_task_in_shell() {
    return fmt::format("$((({0} + ${{#HTCGRID_TASK_INDEX}}) * ({1} < {2} ? {2} : {3}) + {1}))", least_lead,
                       "$HTCGRID_JOB_ID$HTCGRID_TASK_INDEX", short_id_limit, long_id_limit);
}

Target target_of_slurm_id(std::int64_t id) {
    const std::int64_t limit = id >= long_id_limit ? long_id_limit : short_id_limit;
    const std::int64_t width = id / limit - least_lead;
    const std::string digits = std::to_string(id % limit);
    if (width < 1 || width > most_index_digits || width >= std::ssize(digits)) return {JobId{id}};
    const std::size_t cut = digits.size() - width;
    const auto index = to_integer<TaskIndex>(digits.substr(cut));
    if (!index) return {JobId{id}};
    return {JobId{to_integer<std::int64_t>(digits.substr(0, cut)).value_or(0)}, index};
}

std::vector<PatternPiece> parse_slurm_pattern(std::string_view pattern) {
    constexpr int widest = 10;
    if (lower_case(pattern) == "none") return {{"/dev/null"}};
    // A backslash anywhere turns all placeholders off.
    if (pattern.find('\\') != std::string_view::npos) {
        const std::string_view kept{"\0", 1};
        return {{replace_all(replace_all(replace_all(pattern, "\\\\", kept), "\\", ""), kept, "\\")}};
    }
    std::vector<PatternPiece> pieces;
    while (!pattern.empty()) {
        const std::size_t end =
            pattern.starts_with('%') ? pattern.find_first_not_of("0123456789", 1) : pattern.size();
        const char letter = end < pattern.size() ? pattern[end] : ' ';
        if (std::string_view{"AaJjNnstux"}.find(letter) != std::string_view::npos) {
            const int width = std::min(to_integer<int>(pattern.substr(1, end - 1)).value_or(0), widest);
            pieces.push_back({std::string{pattern.substr(0, end + 1)}, letter, width});
            pattern.remove_prefix(end + 1);
            continue;
        }
        if (pieces.empty() || pieces.back().letter != 0) pieces.emplace_back();
        pieces.back().text += pattern.front();
        pattern.remove_prefix(pattern.starts_with("%%") ? 2 : 1);
    }
    return pieces;
}

std::string fill_slurm_pattern(std::string_view pattern, const std::map<char, std::string>& values) {
    const std::vector<PatternPiece> pieces = parse_slurm_pattern(pattern);
    const auto stays = [&](const PatternPiece& piece) {
        return piece.letter != 0 && !values.contains(piece.letter);
    };
    const bool is_still_pattern = std::ranges::any_of(pieces, stays);
    std::string filled;
    for (const PatternPiece& piece : pieces) {
        std::string text = piece.letter == 0 || stays(piece) ? piece.text : values.at(piece.letter);
        const bool is_number = std::string_view{"AaJjnst"}.find(piece.letter) != std::string_view::npos;
        if (is_number && !stays(piece)) text = fmt::format("{:0>{}}", text, piece.width);
        filled += is_still_pattern && !stays(piece) ? replace_all(text, "%", "%%") : text;
    }
    return filled;
}

}  // namespace htcgrid::workflow
