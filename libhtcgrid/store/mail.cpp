#include "libhtcgrid/store/mail.hpp"

#include "schemas/mail.sql.hpp"

namespace htcgrid::store {

std::optional<DueMail> take_due_mail(db::Connection& connection, Duration pause) {
    const db::Rows rows = connection.run(sql::take_due_mail, pause);
    if (rows.empty()) return std::nullopt;
    DueMail mail;
    rows.front().read(mail.job, mail.owner, mail.address, mail.tries);
    return mail;
}

void finish_mail(db::Connection& connection, const DueMail& mail) {
    connection.run(sql::finish_mail, mail.job, mail.tries);
}

}  // namespace htcgrid::store
