// The findings of `doctor`, and the facts that it reads from the database.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid::doctor {

enum class Verdict { ok, warning, fault };

struct Finding {
    std::string check;  ///< What was checked, such as "database".
    Verdict verdict = Verdict::ok;
    std::string detail;
    std::string remedy;  ///< It is empty only if the verdict is ok.
};

using Findings = std::vector<Finding>;

struct Report {
    bool is_healthy = true;  ///< Whether no finding is a fault. There may still be warnings.
    Findings findings;
};

struct DatabaseFacts {
    /// PostgreSQL's major version.
    int major = 0;
    bool has_fsync = true;
    bool has_autovacuum = true;
    int max_connections = 0;
    bool may_create_tables = true;
    std::size_t schema = 0;  ///< The version of the tables, or 0 if there are none yet.
    /// The version of the tables that this program expects.
    std::size_t own_schema = 0;
};

}  // namespace htcgrid::doctor

template <>
struct htcgrid::Names<htcgrid::doctor::Verdict> {
    static constexpr std::array words{"ok", "warning", "fault"};
};
