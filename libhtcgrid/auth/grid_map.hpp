// The grid-mapfile, whose lines are like:   "/O=Grid/CN=Ann Smith" ann,project1
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid::auth {

class GridMap {
public:
    GridMap() = default;
    /// A bad line is left out, so that it locks out nobody else.
    explicit GridMap(std::string_view text);

    /// The subject's accounts, of which the first is the default. It is empty if the subject is not listed.
    [[nodiscard]] std::vector<std::string> accounts_of(std::string_view subject) const;

    /// A message for each bad line, starting with the line's number.
    [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }

private:
    void add_line(std::string_view line);

    std::map<std::string, std::vector<std::string>> accounts_;
    std::vector<std::string> problems_;
};

}  // namespace htcgrid::auth
