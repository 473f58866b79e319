// The submit commands that cannot be honoured, and that would change a job's result if they were ignored.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace htcgrid::workflow {

struct UnsupportedCommand {
    std::string_view remedy;
    bool is_switch = false;  ///< Whether the command does nothing if its value is false or 0.
};

/// Returns nothing if the command is honoured or harmless. The name is in lower case, and +Name is my.name.
[[nodiscard]] std::optional<UnsupportedCommand> find_unsupported(std::string_view name);

}  // namespace htcgrid::workflow
