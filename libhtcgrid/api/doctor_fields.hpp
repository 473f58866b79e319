// The fields of what `doctor --json` prints. See fields.hpp.
#pragma once

#include "libhtcgrid/api/fields.hpp"
#include "libhtcgrid/model/diagnosis.hpp"

namespace htcgrid::api {

template <>
struct Fields<doctor::Finding> {
    static void list(auto& finding, auto field) {
        field("check", finding.check);
        field("verdict", finding.verdict);
        field("detail", finding.detail);
        field("remedy", finding.remedy);
    }
};

template <>
struct Fields<doctor::Report> {
    static void list(auto& report, auto field) {
        field("healthy", report.is_healthy);
        field("findings", report.findings);
    }
};

}  // namespace htcgrid::api
