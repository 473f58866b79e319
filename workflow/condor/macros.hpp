// The variables of a submit file. Its commands are variables too, and all are expanded only when they are
// used.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "libhtcgrid/system/host.hpp"
#include "workflow/source.hpp"

namespace htcgrid::workflow {

class Macros {
public:
    struct Definition {
        std::string value;
        const Place* place = nullptr;  ///< Null unless a submit file has it.
        bool is_used = false;
    };

    explicit Macros(const Environment& environment) : environment_{environment} {}

    /// The value may refer to the one that it replaces.
    void define(std::string_view name, std::string_view value, const Place* place = nullptr);
    /// Null if there is none. It counts as used.
    const Definition* find(std::string_view name);
    [[nodiscard]] std::string expand(std::string_view text);

    /// The names that have stood for nothing since the last call.
    [[nodiscard]] std::set<std::string> take_undefined() { return std::exchange(undefined_, {}); }

    [[nodiscard]] const Environment& environment() const { return environment_; }
    /// By their names in lower case.
    [[nodiscard]] const std::unordered_map<std::string, Definition>& definitions() const {
        return definitions_;
    }

private:
    std::string expand(std::string_view text, int depth);
    /// Of $FUNCTION(BODY). Nothing if that is plain text.
    std::optional<std::string> call(std::string_view function, std::string_view body, int depth);
    std::optional<std::string> refer(std::string_view body, int depth);

    const Environment& environment_;
    std::unordered_map<std::string, Definition> definitions_;
    std::set<std::string> undefined_;
    std::int64_t work_left_ = 0;
};

[[nodiscard]] bool is_macro_name(std::string_view text);

// In macro_functions.cpp.

/// $INT and its like, whose first argument has been looked up. Nothing if there is no such function.
[[nodiscard]] std::optional<std::string> apply_function(std::string_view function,
                                                        std::vector<std::string> arguments);

}  // namespace htcgrid::workflow
