// One request's relations, with their variables replaced, and checked against the table of attributes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gram_adapter/language/rsl_substitution.hpp"

namespace htcgrid::gram::rsl {

enum class Purpose { submit, restart, stdio_update };

/// Attributes are named here as the table spells them, such as "max_wall_time". Every function throws a
/// GramError with the code that Globus has for that attribute and mistake.
class Attributes {
public:
    /// A scratch_dir is made below `base`, if it is relative, and its name ends with `job_id`.
    Attributes(const Spec& request, Definitions variables, const std::string& base,
               const std::string& job_id);

    void check_valid_for(Purpose purpose) const;

    [[nodiscard]] bool has(std::string_view name) const { return given_.contains(name); }
    /// The path is empty if the request has no scratch_dir.
    [[nodiscard]] const std::string& scratch_directory() const { return scratch_directory_; }

    // Each of these returns an empty result if the attribute is not given.
    [[nodiscard]] std::string word(std::string_view name) const;
    [[nodiscard]] std::optional<int> number(std::string_view name, int min) const;
    [[nodiscard]] std::vector<std::string> words(std::string_view name) const;
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> pairs(std::string_view name) const;
    /// Returns each `dest` of a value that is `dest [tag]`, or several `(dest [tag])`.
    [[nodiscard]] std::vector<std::string> destinations(std::string_view name) const;

    [[noreturn]] void refuse(std::string_view name, Code code, std::string_view problem) const;

private:
    /// A relation after substitution, so that its values are only literals and lists.
    struct Relation {
        Position at;
        std::vector<Value> values;
    };

    [[nodiscard]] const std::vector<Value>& values_of(std::string_view name) const;
    [[noreturn]] void refuse_shape(std::string_view name, std::string_view shape) const;

    std::map<std::string_view, Relation> given_;
    std::string scratch_directory_;
};

/// Returns one request of a multi-request without the relations that say where to send it.
[[nodiscard]] Spec without_routing(Spec request);

}  // namespace htcgrid::gram::rsl
