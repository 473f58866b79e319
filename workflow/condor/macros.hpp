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

    Macros(const Environment& environment, fs::path directory)
        : environment_{environment}, directory_{std::move(directory)} {}

    /// The value may refer to the one that it replaces.
    void define(std::string_view name, std::string_view value, const SourceLocation* location = nullptr);
    /// Gives a value to a macro that HTCondor predefines. A definition hides it. The name is in lower case.
    void predefine(const std::string& name, std::string value) { predefined_[name].value = std::move(value); }
    /// A reference to this macro is refused, with the reason, unless the submit file defines it.
    void forbid(const std::string& name, std::string reason) { forbidden_[name] = std::move(reason); }
    /// Sets the directory against which $Ff resolves a relative path.
    void set_directory(fs::path directory) { directory_ = std::move(directory); }

    /// Returns the definition and marks it as used, or returns null if there is none.
    const Definition* find(std::string_view name);
    /// Like `find`, but it also finds a predefined macro.
    const Definition* look_up(std::string_view name);
    /// Whether the macro, whose name is given in lower case, has been looked up.
    [[nodiscard]] bool is_used(const std::string& name) const;
    /// Whether any expansion has drawn a random value.
    [[nodiscard]] bool is_random() const { return is_random_; }

    [[nodiscard]] std::string expand(std::string_view text);
    /// Returns the warnings of the last expansion, such as "has $(x), which is not defined".
    [[nodiscard]] std::set<std::string> take_warnings() { return std::exchange(warnings_, {}); }

    [[nodiscard]] const Environment& environment() const { return environment_; }
    /// The keys are the names in lower case.
    [[nodiscard]] const std::unordered_map<std::string, Definition>& definitions() const {
        return definitions_;
    }

private:
    std::string expand(std::string_view text, int depth);
    std::string without_self_references(const std::string& key, std::string_view value);
    /// Returns the value of $FUNCTION(BODY), or nothing if that is plain text.
    std::optional<std::string> call(std::string_view function, std::string_view body, int depth);
    std::optional<std::string> expand_reference(std::string_view body, int depth);
    std::optional<std::string> expand_variable(std::string_view body, int depth);
    std::string expand_path(std::string_view function, std::string_view body, int depth);
    std::vector<std::string> arguments_of(std::string_view function, std::string_view body, int depth);
    /// Returns the macro's value, or the text itself if it names no macro.
    std::string value_or_text(std::string_view text, int depth);
    void check_default(std::string_view body);

    const Environment& environment_;
    fs::path directory_;
    std::unordered_map<std::string, Definition> definitions_;
    std::unordered_map<std::string, Definition> predefined_;
    std::unordered_map<std::string, std::string> forbidden_;
    std::set<std::string> warnings_;
    std::int64_t work_left_ = 0;
    bool is_random_ = false;
};

[[nodiscard]] bool is_macro_name(std::string_view text);

}  // namespace htcgrid::workflow
