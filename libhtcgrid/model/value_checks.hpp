// Checks of single values in a job's description. Each throws, and `what` names the value in its message.
#pragma once

#include <cstdint>
#include <string_view>

namespace htcgrid {

void check_count(std::int64_t count, std::int64_t limit, std::string_view what);
/// The bytes must also be free of NUL.
void check_bytes(std::string_view bytes, std::int64_t limit, std::string_view what);
/// A label is a short text in UTF-8.
void check_label(std::string_view label, std::string_view what);
void check_between(std::int64_t value, std::int64_t least, std::int64_t most, std::string_view what);

}  // namespace htcgrid
