// A task may run again after a reader has been given part of its output, which cannot be taken back.
#pragma once

#include <string_view>

namespace htcgrid {

enum class RerunOutput {
    continues,  ///< It begins with what the reader has, so the reader needs only the rest.
    undecided,  ///< It agrees so far, but is still shorter than what the reader has.
    differs,    ///< It does not begin with what the reader has, and never will.
};

/// Compares what the newest attempt has `printed` with what the reader was `given` of an earlier one.
[[nodiscard]] constexpr RerunOutput compare_rerun(std::string_view given, std::string_view printed,
                                                  bool has_ended) {
    if (printed.starts_with(given)) return RerunOutput::continues;
    return given.starts_with(printed) && !has_ended ? RerunOutput::undecided : RerunOutput::differs;
}

}  // namespace htcgrid
