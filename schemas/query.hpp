#pragma once

namespace htcgrid::sql {

/// A statement from schemas/queries/, prepared under its name on first use.
struct Query {
    const char* name;
    const char* text;
};

}  // namespace htcgrid::sql
