// What `doctor` says, and what the database tells it.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/model/names.hpp"

namespace htcgrid::doctor {

enum class Verdict { ok, warning, fault };

struct Finding {
    std::string check;  ///< Its subject, such as "database".
    Verdict verdict = Verdict::ok;
    std::string detail;
    std::string remedy;  ///< Empty only if it is ok.
};

using Findings = std::vector<Finding>;

struct Report {
    bool is_healthy = true;  ///< It may still have warnings.
    Findings findings;
};

struct DatabaseFacts {
    int major = 0;
    bool has_fsync = true;
    bool has_autovacuum = true;
    int max_connections = 0;
    bool may_create_tables = true;
    std::size_t schema = 0;  ///< 0 if it has no tables yet.
    std::size_t own_schema = 0;
};

}  // namespace htcgrid::doctor

template <>
struct htcgrid::Names<htcgrid::doctor::Verdict> {
    static constexpr std::array words{"ok", "warning", "fault"};
};
