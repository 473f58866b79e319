// What a task with `private_directory` is given. It does no I/O.
#pragma once

#include <string>
#include <string_view>

namespace htcgrid {

/// This variable names the directory.
inline constexpr const char* private_directory_variable = "HTCGRID_PRIVATE_DIR";
/// A task that makes this file in the directory starts again once it has ended.
inline constexpr const char* restart_file = "restart";

/// The values of the placeholders in `private_variables` and `private_files`.
struct PrivateValues {
    std::string private_directory;
    std::string directory;
    std::string cpus;
    std::string job;
    std::string host;
};

[[nodiscard]] std::string fill_in_private_values(std::string_view text, const PrivateValues& values);

}  // namespace htcgrid
