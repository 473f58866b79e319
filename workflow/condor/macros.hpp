// The variables of a submit file. Its commands are variables too, and all are expanded only when they are
// used.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "libhtcgrid/base/host.hpp"
#include "workflow/source.hpp"

namespace htcgrid::workflow {

class Macros {
public:
    struct Definition {
        std::string value;
        const SourceLocation* location = nullptr;  ///< It is null unless a submit file defines the macro.
        bool is_used = false;
    };

    explicit Macros(const Environment& environment) : environment_{environment} {}

    /// The value may refer to the one that it replaces.
    void define(std::string_view name, std::string_view value, const SourceLocation* location = nullptr);
    /// Returns the definition and marks it as used, or returns null if there is none.
    const Definition* find(std::string_view name);
    [[nodiscard]] std::string expand(std::string_view text);

    /// Returns the undefined names that have been referred to since the last call.
    [[nodiscard]] std::set<std::string> take_undefined() { return std::exchange(undefined_, {}); }

    [[nodiscard]] const Environment& environment() const { return environment_; }
    /// The keys are the names in lower case.
    [[nodiscard]] const std::unordered_map<std::string, Definition>& definitions() const {
        return definitions_;
    }

private:
    std::string expand(std::string_view text, int depth);
    /// Returns the value of $FUNCTION(BODY), or nothing if that is plain text.
    std::optional<std::string> call(std::string_view function, std::string_view body, int depth);
    std::optional<std::string> expand_reference(std::string_view body, int depth);

    const Environment& environment_;
    std::unordered_map<std::string, Definition> definitions_;
    std::set<std::string> undefined_;
    std::int64_t work_left_ = 0;
};

[[nodiscard]] bool is_macro_name(std::string_view text);

/// Evaluates a function such as $INT, whose first argument has been looked up. Returns nothing if there is no
/// such function. It is defined in macro_functions.cpp.
[[nodiscard]] std::optional<std::string> apply_function(std::string_view function,
                                                        std::vector<std::string> arguments);

}  // namespace htcgrid::workflow
