#include "server/store/drafts.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "schemas/drafts.sql.hpp"

namespace htcgrid::store {

void put_draft(db::Connection& connection, const std::string& owner, api::Form form,
               const api::Draft& draft) {
    constexpr std::int64_t largest = 4 * mebibyte;
    if (std::ssize(draft.text) > largest)
        fail(ErrorKind::too_large, "the limit for a draft is {}", format_size(largest));
    connection.run(sql::put_draft, owner, std::string{name_of(form)}, db::bytea(seal_bytes(draft.text)));
}

api::Draft read_draft(db::Connection& connection, const std::string& owner, api::Form form) {
    const db::Rows rows = connection.run(sql::read_draft, owner, std::string{name_of(form)});
    return {rows.empty() ? "" : try_open_bytes(rows.front().next<std::string_view>()).value_or("")};
}

}  // namespace htcgrid::store
