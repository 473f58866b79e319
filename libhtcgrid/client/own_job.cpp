#include "libhtcgrid/client/own_job.hpp"

#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/own_task.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::api {
namespace {

/// A database that is restarting or full is waited for this long, since giving up would fail the task.
constexpr auto database_timeout = std::chrono::minutes{10};

std::string job_credential() {
    return environment_variable(job_credential_variable).value_or("");
}

std::string ask_launcher(const std::string& name, const std::string& frames) {
    namespace asio = boost::asio;
    asio::io_context context;
    asio::local::stream_protocol::socket socket{context};
    boost::system::error_code error;
    if (socket.connect({'\0' + name.substr(0, 100)}, error))
        fail(ErrorKind::unavailable, "this task's launcher cannot be reached: {}", error.message());
    // A launcher that refuses the token stops reading, and its answer is then still to be read.
    asio::write(socket, asio::buffer(frames), error);
    std::string received;
    asio::read(socket, asio::dynamic_buffer(received), error);
    net::FrameReader reader;
    reader.append(received);
    const std::optional<std::string_view> answer = reader.next();
    return answer ? std::string{*answer} : to_json(Failure{ErrorKind::unavailable, "the launcher hung up"});
}

}  // namespace

bool is_own_job(JobId job) {
    return own_attempt_in(job) && !job_credential().empty();
}

AddedTasks add_to_own_job(JobId job, const NewTasks& tasks) {
    const std::string credential = job_credential();
    const std::vector<std::string_view> parts = split(credential, ':');
    const std::string request = to_json(tasks);
    if (std::ssize(request) > limits::own_addition_bytes) {
        fail(ErrorKind::too_large, "the new tasks take {}, and a task can add {} at once",
             format_size(std::ssize(request)), format_size(limits::own_addition_bytes),
             Remedy{"add them in parts"});
    }
    std::string frames;
    net::append_frame(frames, fmt::format("{} {}", static_cast<std::int64_t>(job), parts.back()));
    net::append_frame(frames, request);
    std::optional<Clock::time_point> give_up;
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds{200})) {
        const std::string answer = ask_launcher(std::string{parts.front()}, frames);
        if (answer.empty()) continue;
        const auto failure = parse_reply<Failure>(answer);
        if (failure.error.empty()) return parse_reply<AddedTasks>(answer);
        give_up = give_up.value_or(Clock::now() + database_timeout);
        if (failure.kind != ErrorKind::unavailable || Clock::now() > give_up) throw failure.as_error();
    }
}

}  // namespace htcgrid::api
