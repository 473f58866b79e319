#include "server/background/mail.hpp"

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/store/mail.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/store/why_and_info.hpp"

namespace htcgrid::server {
namespace {

constexpr Duration pause_between_tries = std::chrono::minutes{5};
constexpr int most_tries = 12;

std::string compose_mail(const std::string& address, const JobStatus& job, const std::string& why) {
    // A header is ASCII, so any other name is only in the text.
    const std::string name = is_alphanumeric(job.name, " +,-./:=_") ? fmt::format(" ({})", job.name) : "";
    std::string text = fmt::format(
        "To: {}\nSubject: htcgrid job {}{}: {}\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"
        "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n",
        address, number(job.id), name, name_of(job.state));
    text += fmt::format("Job {} ({}) on {} is {}, with {}.\n", number(job.id), printable(job.name),
                        host_name(), name_of(job.state), format_counts(job.counts));
    if (job.started && job.ended)
        text += fmt::format("It took {}.\n", format_duration(*job.ended - *job.started));
    return job.state == TaskState::done ? text : fmt::format("{}\n{}\n", text, printable(why));
}

void send_mail(db::Connection& connection, const store::DueMail& mail) {
    const JobStatus job = store::job_status(connection, mail.owner, mail.job);
    // A job that has been retried meanwhile is reported when it ends again.
    if (!has_ended(job.state)) return;
    const CommandResult result =
        run_command({.words = {find_sendmail(), "-i", "--", mail.address},
                     .environment = service_environment(),
                     .input = compose_mail(mail.address, job, store::why(connection, mail.owner, {mail.job})),
                     .timeout = std::chrono::seconds{20}});
    if (result.status != 0)
        refuse("sendmail ended with status {}: {}", result.status, summarize_output(result.err));
}

}  // namespace

fs::path find_sendmail() {
    const auto program =
        find_program("sendmail", environment_variable("PATH").value_or("/usr/bin") + ":/usr/sbin:/usr/lib");
    if (!program)
        refuse("the gateway's machine has no sendmail, so no mail can be sent", Remedy{"leave out --mail"});
    return *program;
}

Duration send_due_mail(db::Connection& connection) {
    const auto mail = store::take_due_mail(connection, pause_between_tries);
    if (!mail) return pause_between_tries;
    try {
        send_mail(connection, *mail);
    } catch (const Error& error) {
        log::warn("the mail about job {} was not sent: {}", number(mail->job), error.what());
        if (mail->tries < most_tries) return {};
    }
    store::finish_mail(connection, *mail);
    return {};
}

}  // namespace htcgrid::server
