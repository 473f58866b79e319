#include "libhtcgrid/db/connection.hpp"

#include <array>
#include <exception>

#include <libpq-fe.h>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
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

/// The transaction was rolled back through no fault of its own.
class Collision : public Error {
public:
    explicit Collision(const std::string& message) : Error{ErrorKind::unavailable, message} {}
};

std::string_view field_of(const PGresult* result, int code) {
    const char* const text = PQresultErrorField(result, code);
    return text == nullptr ? "" : text;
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

pg_conn* Connection::open() {
    if (connection_) return connection_.get();
    // What has gone with the connection must not go on outside its transaction.
    if (is_in_transaction_) fail(ErrorKind::unavailable, "the task database has broken off a transaction");
    prepared_.clear();
    connection_.reset(connect(conninfo_));
    if (PQstatus(connection_.get()) != CONNECTION_OK) drop_and_fail();
    PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
    refuse_pooler();
    const std::string settings =
        fmt::format("{}; {}; set idle_in_transaction_session_timeout = {}", session_settings, safety_settings,
                    in_milliseconds(stall_limit_));
    checked(PQexec(connection_.get(), settings.c_str()));
    return connection_.get();
}

/// A pooler makes up the process id that it gives a client.
void Connection::refuse_pooler() {
    const Rows rows = checked(PQexec(connection_.get(), "select pg_backend_pid()"));
    if (rows.front().next<std::string>() == std::to_string(PQbackendPID(connection_.get()))) return;
    connection_.reset();
    refuse(
        "the database is reached through a pooler such as PgBouncer, where LISTEN, prepared statements and a "
        "connection's settings are lost: connect to PostgreSQL itself. Each service keeps a fixed few "
        "connections");
}

void Connection::drop_and_fail() {
    const std::string cause = printable(split(PQerrorMessage(connection_.get()), '\n').front());
    connection_.reset();
    unanswered_ = 0;
    fail(ErrorKind::unavailable, "the task database does not answer: {}", cause);
}

Rows Connection::checked(pg_result* result) {
    Rows rows{result};
    const ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK) return rows;
    const std::string_view state = field_of(result, PG_DIAG_SQLSTATE);
    const bool is_ending = state.starts_with("57P") || state == "25P03";  // A shutdown, or our stall.
    if (PQstatus(connection_.get()) != CONNECTION_OK || state.empty() || is_ending) drop_and_fail();
    const std::string message =
        "the task database says: " + printable(field_of(result, PG_DIAG_MESSAGE_PRIMARY));
    if (state.starts_with("40")) throw Collision{message};
    const bool lacks_resources = state.starts_with("53");
    throw Error{lacks_resources ? ErrorKind::unavailable : ErrorKind::internal, message};
}

void Connection::post(const sql::Query& query, std::span<const Parameter> parameters) {
    PGconn* const connection = open();
    if (!prepared_.contains(query.name)) {
        collect();
        checked(PQprepare(connection, query.name, query.text, 0, nullptr));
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
    // PostgreSQL counts a stall only from a sync point, so each statement has its own.
    if (PQenterPipelineMode(connection) == 0 ||
        PQsendQueryPrepared(connection, query.name, static_cast<int>(values.size()), values.data(),
                            lengths.data(), formats.data(), binary_results) == 0 ||
        PQpipelineSync(connection) == 0)
        drop_and_fail();
    ++unanswered_;
}

Rows Connection::collect() {
    Rows last{nullptr};
    std::exception_ptr failure;
    while (unanswered_ > 0) {
        PGresult* const result = PQgetResult(connection_.get());
        if (result == nullptr && PQstatus(connection_.get()) == CONNECTION_OK) continue;
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            if (--unanswered_ == 0) PQexitPipelineMode(connection_.get());
            continue;
        }
        try {
            last = checked(result);
        } catch (const Error&) {
            if (!failure) failure = std::current_exception();
        }
    }
    if (failure) std::rethrow_exception(failure);
    return last;
}

void Connection::run_script(const char* text) {
    collect();
    checked(PQexec(open(), text));
}

void Connection::roll_back() noexcept {
    try {
        if (connection_) run_script("rollback");
    } catch (const Error&) {
        connection_.reset();  // That rolls back too.
    }
}

void Connection::within(const sql::Query& begin, const std::function<void()>& work) {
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
            within(sql::begin, work);
            return;
        } catch (const Collision&) {
            if (tries_left == 0) throw;
        }
    }
}

void Connection::read_consistently(const std::function<void()>& work) {
    is_in_transaction_ ? work() : within(sql::begin_reading, work);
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
