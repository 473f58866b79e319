#include "libhtcgrid/db/connection.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <exception>
#include <numeric>
#include <utility>

#include <libpq-fe.h>
#include <openssl/ssl.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/disk_full.hpp"
#include "schemas/server_state.sql.hpp"
#include "schemas/service.sql.hpp"

namespace htcgrid::db {
namespace {

// Every statement is written to walk an index, and a test holds them to it. Left to its statistics, the
// planner would choose a full scan while a table is still small, and keep that plan as the table grew.
constexpr const char* session_settings = R"(
    set enable_seqscan = off; set enable_bitmapscan = off; set enable_hashjoin = off;
    set enable_mergejoin = off; set plan_cache_mode = force_generic_plan; set jit = off;
    set max_parallel_workers_per_gather = 0; set client_min_messages = error;
    set client_encoding = 'UTF8')";

// PostgreSQL lets go of a client that has vanished, and a commit is durable whatever the server's default.
constexpr const char* safety_settings = R"(
    set tcp_keepalives_idle = 10; set tcp_keepalives_interval = 5; set tcp_user_timeout = '30s';
    select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off')";

/// A statement that takes longer than this is logged, since its service does nothing else meanwhile.
constexpr Duration long_statement_time = std::chrono::seconds{15};

/// Small statements are sent together, since each message costs PostgreSQL a wake-up and a reply. Large ones
/// go at once, so that it works on them while we prepare the next.
constexpr std::size_t most_unsent_bytes = 2048;

/// A server that has vanished is given up within 20 seconds, and of several hosts the primary is chosen.
/// `conninfo` comes last, and so overrides these.
PGconn* connect(const std::string& conninfo) {
    constexpr std::array<const char*, 8> keys{
        "fallback_application_name", "connect_timeout",      "keepalives_idle", "keepalives_interval",
        "tcp_user_timeout",          "target_session_attrs", "dbname",          nullptr};
    const std::array<const char*, 8> values{"htcgrid",        "10",   "5", "5", "20000", "primary",
                                            conninfo.c_str(), nullptr};
    constexpr int expands_dbname = 1;
    return PQconnectdbParams(keys.data(), values.data(), expands_dbname);
}

/// The transaction was rolled back for a deadlock or a serialization failure, and may be retried.
class TransactionConflict : public Error {
public:
    explicit TransactionConflict(const std::string& message) : Error{ErrorKind::unavailable, message} {}
};

std::string_view field_of(const PGresult* result, int code) {
    const char* const text = PQresultErrorField(result, code);
    return text == nullptr ? "" : text;
}

/// PostgreSQL 15 has no code for a quota that is used up.
bool says_disk_full(const PGresult* result) {
    return field_of(result, PG_DIAG_SQLSTATE) == "53100" ||
           field_of(result, PG_DIAG_MESSAGE_PRIMARY).ends_with(": Disk quota exceeded");
}

bool is_socket_ready(PGconn* connection, short events, Duration timeout) {
    // OpenSSL may hold the rest of a record, which poll cannot see.
    if (const auto* const tls = static_cast<SSL*>(PQsslStruct(connection, "OpenSSL"));
        tls != nullptr && SSL_pending(tls) > 0)
        return true;
    pollfd watched{PQsocket(connection), events, 0};
    return ::poll(&watched, 1, static_cast<int>(in_milliseconds(timeout))) != 0;
}

}  // namespace

std::optional<std::string_view> Row::next_field() {
    const int column = column_++;
    if (PQgetisnull(result_, number_, column) != 0) return std::nullopt;
    return std::string_view(PQgetvalue(result_, number_, column), PQgetlength(result_, number_, column));
}

Rows::Rows(pg_result* result) : result_{result, PQclear} {}

int Rows::size() const {
    return PQntuples(result_.get());
}

Connection::Connection(std::string conninfo, Duration stall_limit)
    : conninfo_{std::move(conninfo)}, stall_limit_{stall_limit}, connection_{nullptr, PQfinish} {}

Connection Connection::for_brief_statements(std::string conninfo) {
    Connection connection{std::move(conninfo)};
    connection.is_brief_ = true;
    return connection;
}

pg_conn* Connection::open() {
    if (connection_) return connection_.get();
    // If a transaction was lost with its connection, its remaining statements must not run on a new one.
    if (is_in_transaction_) fail(ErrorKind::unavailable, "the task database has broken off a transaction");
    prepared_.clear();
    backend_ = {};
    connection_.reset(connect(conninfo_));
    ++session_;
    if (PQstatus(connection_.get()) != CONNECTION_OK) drop_and_fail();
    PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
    if (PQsetnonblocking(connection_.get(), 1) != 0) drop_and_fail();
    time_limit_ = brief_statement_limit;
    try {
        identify_backend();
        run_script(fmt::format("{}; {}; set idle_in_transaction_session_timeout = {}", session_settings,
                               safety_settings, in_milliseconds(stall_limit_))
                       .c_str());
        if (!name_.empty()) run(sql::set_application_name, name_);
    } catch (const Error&) {
        drop();
        throw;
    }
    if (is_brief_) return connection_.get();
    time_limit_.reset();
    if (const auto abandoned = std::exchange(abandoned_, std::nullopt))
        terminate_backend(conninfo_, *abandoned);
    return connection_.get();
}

/// A pooler gives its client a made-up process id, so comparing the two ids detects one.
void Connection::identify_backend() {
    const Rows rows = finish(PQsendQuery(connection_.get(), R"(
        select pid, coalesce(extract(epoch from backend_start)::text, '')
        from pg_stat_get_activity(pg_backend_pid()))"));
    Row row = rows.front();
    if (const int pid = PQbackendPID(connection_.get()); row.next<std::string>() == std::to_string(pid)) {
        backend_ = {pid, row.next<std::string>()};
        return;
    }
    refuse(
        "the database is reached through a pooler such as PgBouncer, where LISTEN, prepared statements and a "
        "connection's settings are lost",
        Remedy{"connect to PostgreSQL itself. Each service keeps a fixed few connections"});
}

void Connection::set_name(std::string name) noexcept {
    name_ = std::move(name);
    try {
        if (connection_) run(sql::set_application_name, name_);
    } catch (const Error&) {
        drop();  // The next connection gets the name.
    }
}

void Connection::drop_if_unresponsive() noexcept {
    constexpr Duration idle_time = std::chrono::seconds{2};
    if (!connection_ || std::chrono::steady_clock::now() - last_received_ < idle_time) return;
    const auto usual_limit = std::exchange(time_limit_, std::chrono::seconds{1});
    try {
        run_script("");
    } catch (const Error&) {
        drop();
    }
    time_limit_ = usual_limit;
}

void Connection::drop() noexcept {
    connection_.reset();
    pending_.clear();
    unsent_bytes_.reset();
    pending_syncs_ = 0;
}

void Connection::drop_and_fail() {
    const std::string cause = printable(split(PQerrorMessage(connection_.get()), '\n').front());
    // After a timeout of TCP, the server may not know that the connection is lost.
    if (cause.find("timed out") != std::string::npos && backend_.pid != 0) abandoned_ = backend_;
    drop();
    // PostgreSQL stops when it cannot write its log, and may not start again.
    const bool was_disk_full = DiskFullReports::any_within(std::chrono::minutes{10});
    fail(ErrorKind::unavailable, "the task database does not answer{}: {}",
         was_disk_full ? ", and has lately said that its disk is full" : "", cause);
}

void Connection::give_up(Duration silence, const std::string& cause) {
    if (backend_.pid != 0) abandoned_ = backend_;
    drop();
    const std::string message =
        fmt::format("gave up a connection to the task database that was silent for {}: {}",
                    format_duration(silence), cause);
    if (!is_brief_) log::warn("{}", message);
    throw Error{ErrorKind::unavailable, message};
}

void Connection::await_socket(short events) {
    PGconn* const connection = connection_.get();
    if (time_limit_) {
        if (!is_socket_ready(connection, events, *time_limit_))
            give_up(*time_limit_, "it should have answered at once");
    } else {
        bool has_warned = false;
        for (SilenceMonitor monitor; !is_socket_ready(connection, events, monitor.pause());) {
            const auto cause = monitor.evaluate(probe_backend(conninfo_, backend_));
            if (cause && !is_socket_ready(connection, events, {})) give_up(monitor.silence(), *cause);
            if (monitor.silence() >= long_statement_time && !std::exchange(has_warned, true)) {
                log::warn(
                    "the task database has been busy with one statement for {}: see its process {} in "
                    "pg_stat_activity",
                    format_duration(monitor.silence()), backend_.pid);
            }
        }
    }
    if (PQconsumeInput(connection) == 0) drop_and_fail();
    last_received_ = std::chrono::steady_clock::now();
}

void Connection::flush() {
    while (const int outcome = PQflush(connection_.get())) {
        if (outcome < 0) drop_and_fail();
        await_socket(POLLIN | POLLOUT);
    }
}

pg_result* Connection::next_result() {
    while (PQisBusy(connection_.get()) != 0) await_socket(POLLIN);
    return PQgetResult(connection_.get());
}

Rows Connection::finish(int was_sent) {
    if (was_sent == 0) drop_and_fail();
    flush();
    Rows last{nullptr};
    std::exception_ptr failure;
    while (PGresult* const result = connection_ ? next_result() : nullptr) {
        try {
            last = checked(result);
        } catch (const Error&) {
            if (!failure) failure = std::current_exception();
        }
    }
    if (failure) std::rethrow_exception(failure);
    return last;
}

Rows Connection::checked(pg_result* result) {
    Rows rows{result};
    const ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK || status == PGRES_EMPTY_QUERY) return rows;
    const bool is_disk_full = says_disk_full(result);
    if (is_disk_full) DiskFullReports::add();
    const std::string_view state = field_of(result, PG_DIAG_SQLSTATE);
    const bool is_ending = state.starts_with("57P") || state == "25P03";  // A shutdown, or stall_limit_.
    if (PQstatus(connection_.get()) != CONNECTION_OK || state.empty() || is_ending) drop_and_fail();
    const std::string server_message = printable(field_of(result, PG_DIAG_MESSAGE_PRIMARY));
    if (is_disk_full)
        fail(ErrorKind::unavailable, "the disk of the database or file store is full: {}", server_message);
    const std::string message = "the task database says: " + server_message;
    if (state.starts_with("40")) throw TransactionConflict{message};
    const bool lacks_resources = state.starts_with("53");
    throw Error{lacks_resources ? ErrorKind::unavailable : ErrorKind::internal, message};
}

void Connection::post(const sql::Query& query, std::span<const Parameter> parameters) {
    PGconn* const connection = open();
    if (!prepared_.contains(query.name)) {
        collect();
        finish(PQsendPrepare(connection, query.name, query.text, 0, nullptr));
        prepared_.insert(query.name);
    }
    std::vector<const char*> values;
    std::vector<int> lengths;
    std::vector<int> formats;
    for (const auto& [data, is_binary] : parameters) {
        values.push_back(data ? data->c_str() : nullptr);
        lengths.push_back(data ? static_cast<int>(data->size()) : 0);
        formats.push_back(is_binary ? 1 : 0);
    }
    constexpr int binary_results = 1;
    if (PQenterPipelineMode(connection) == 0 ||
        PQsendQueryPrepared(connection, query.name, static_cast<int>(values.size()), values.data(),
                            lengths.data(), formats.data(), binary_results) == 0)
        drop_and_fail();
    pending_.emplace_back();
    unsent_bytes_ = std::accumulate(lengths.begin(), lengths.end(), unsent_bytes_.value_or(0));
    if (unsent_bytes_ > most_unsent_bytes) send_posted();
}

void Connection::send_posted() {
    if (!std::exchange(unsent_bytes_, std::nullopt)) return;
    // PostgreSQL counts a stall only from a sync point, so whatever is sent ends with one.
    if (PQpipelineSync(connection_.get()) == 0) drop_and_fail();
    ++pending_syncs_;
    flush();
}

Rows Connection::collect() {
    send_posted();
    Rows last{nullptr};
    std::exception_ptr failure;
    while (pending_syncs_ > 0) {
        PGresult* const result = next_result();
        if (result == nullptr && PQstatus(connection_.get()) == CONNECTION_OK) continue;
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            if (--pending_syncs_ == 0) PQexitPipelineMode(connection_.get());
            continue;
        }
        // A server that is ending sends an error that answers no statement.
        const RowsReader reader = pending_.empty() ? nullptr : std::move(pending_.front());
        if (!pending_.empty()) pending_.pop_front();
        if (PQresultStatus(result) == PGRES_PIPELINE_ABORTED) {
            PQclear(result);  // An earlier statement has failed, so this one was skipped.
            continue;
        }
        try {
            last = checked(result);
            if (reader) reader(last);
        } catch (const Error&) {
            if (!failure) failure = std::current_exception();
        }
    }
    if (failure) std::rethrow_exception(failure);
    return last;
}

void Connection::wait() {
    if (std::ranges::any_of(pending_, [](const RowsReader& reader) { return reader != nullptr; })) collect();
}

void Connection::run_script(const char* text) {
    collect();
    finish(PQsendQuery(open(), text));
}

void Connection::roll_back() noexcept {
    // What the readers refer to may be gone.
    std::ranges::fill(pending_, nullptr);
    try {
        if (connection_) run_script("rollback");
    } catch (const Error&) {
        drop();  // Closing the connection also rolls back.
    }
}

void Connection::run_in_transaction(const sql::Query& begin, const std::function<void()>& work) {
    post(begin, {});
    is_in_transaction_ = true;
    try {
        work();
        run(sql::commit);
    } catch (...) {
        is_in_transaction_ = false;
        roll_back();
        throw;
    }
    is_in_transaction_ = false;
}

void Connection::transact(const std::function<void()>& work) {
    for (int tries_left = 5;; --tries_left) {
        try {
            run_in_transaction(sql::begin, work);
            return;
        } catch (const TransactionConflict&) {
            if (tries_left == 0) throw;
        }
    }
}

void Connection::read_consistently(const std::function<void()>& work) {
    is_in_transaction_ ? work() : run_in_transaction(sql::begin_reading, work);
}

std::int64_t Connection::session() {
    open();
    return session_;
}

int Connection::socket() {
    return PQsocket(open());
}

std::vector<Notification> Connection::take_notifications() {
    PGconn* const connection = open();
    if (PQconsumeInput(connection) == 0) drop_and_fail();
    std::vector<Notification> notifications;
    while (const std::unique_ptr<PGnotify, void (*)(void*)> notify{PQnotifies(connection), PQfreemem}) {
        notifications.push_back(
            {.is_own = notify->be_pid == PQbackendPID(connection), .payload = notify->extra});
    }
    return notifications;
}

}  // namespace htcgrid::db
