// queue [COUNT] [VARIABLES in|from|matching [files|dirs] [SLICE] ITEMS]
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/system/host.hpp"
#include "workflow/source.hpp"

namespace htcgrid::workflow {

struct Queue {
    enum class Source { none, list, lines, file, command, patterns };

    std::int64_t count = 1;  ///< For each item.
    std::vector<std::string> variables{"Item"};
    Source source = Source::none;
    std::string text;  ///< The items, or where they come from.
    bool takes_files = true;
    bool takes_directories = true;
    std::array<std::optional<int>, 3> slice;  ///< As in Python.

    /// Whether its items may change until its turn comes.
    [[nodiscard]] bool looks_outside() const { return source >= Source::file; }
};

/// From what follows the word, with its macros expanded.
[[nodiscard]] Queue parse_queue(std::string_view text);

struct Item {
    std::int64_t index = 0;
    std::vector<std::string> values;  ///< One for each variable.
};

[[nodiscard]] std::vector<Item> items_of(const Queue& queue, const fs::path& directory,
                                         const Environment& environment);

}  // namespace htcgrid::workflow
