// queue [COUNT] [VARIABLES in|from|matching [files|dirs] [SLICE] ITEMS]
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/base/host.hpp"
#include "workflow/source.hpp"

namespace htcgrid::workflow {

struct QueueStatement {
    enum class Source { none, list, lines, file, command, patterns };

    std::int64_t count = 1;  ///< The number of jobs for each item.
    std::vector<std::string> variables{"Item"};
    Source source = Source::none;
    std::string text;  ///< The items, or where they come from.
    bool takes_files = true;
    bool takes_directories = true;
    std::array<std::optional<int>, 3> slice;  ///< The start, stop and step, as in a Python slice.

    /// Whether the items come from outside the submit file, and so may change before the node starts.
    [[nodiscard]] bool has_external_items() const { return source >= Source::file; }
};

/// Parses the text after the word `queue`, whose macros must already be expanded.
[[nodiscard]] QueueStatement parse_queue(std::string_view text);

struct Item {
    std::int64_t index = 0;
    std::vector<std::string> values;  ///< There is one value for each variable.
};

struct ItemList {
    std::vector<Item> items;
    std::set<std::string> warnings;
};

[[nodiscard]] ItemList items_of(const QueueStatement& queue, const fs::path& directory,
                                const Environment& environment);

}  // namespace htcgrid::workflow
