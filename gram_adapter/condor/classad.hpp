#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace htcgrid::condor {

/// A record such as [ Name = value; ... ]. Names are case-insensitive. Expressions are kept as text and never
/// evaluated. Every function throws an Error for input that it cannot read.
class ClassAd {
public:
    explicit ClassAd(std::string_view text);

    // Each of these returns nothing for an attribute that is absent or undefined.
    [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
    /// A fraction is rounded up.
    [[nodiscard]] std::optional<int> number(std::string_view name) const;
    [[nodiscard]] std::optional<bool> flag(std::string_view name) const;

private:
    [[nodiscard]] std::optional<std::string_view> expression(std::string_view name) const;

    std::map<std::string, std::string> expressions_;
};

[[nodiscard]] std::string classad_string(std::string_view text);

}  // namespace htcgrid::condor
