// The one wrapper of libpq. Statements are named and prepared, and values are always bound.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include <htcgrid/error.hpp>

#include "libhtcgrid/db/backend.hpp"
#include "libhtcgrid/db/values.hpp"
#include "schemas/query.hpp"

struct pg_conn;
struct pg_result;

namespace htcgrid::db {

/// Hands out a row's fields from left to right.
class Row {
public:
    Row(const pg_result* result, int number) : result_{result}, number_{number} {}

    template <class T>
    [[nodiscard]] T next() {
        return from_field<T>(next_field());
    }

    template <class... T>
    void read(T&... values) {
        ((values = next<T>()), ...);
    }

private:
    std::optional<std::string_view> next_field();

    const pg_result* result_;
    int number_;
    int column_ = 0;
};

class Rows {
public:
    struct Iterator {
        const pg_result* result;
        int number;
        Row operator*() const { return {result, number}; }
        void operator++() { ++number; }
        bool operator==(const Iterator&) const = default;
    };

    explicit Rows(pg_result* result);

    [[nodiscard]] int size() const;
    [[nodiscard]] bool empty() const { return size() == 0; }
    [[nodiscard]] Row front() const { return *begin(); }
    [[nodiscard]] Iterator begin() const { return {result_.get(), 0}; }
    [[nodiscard]] Iterator end() const { return {result_.get(), size()}; }

    template <class T>
    [[nodiscard]] std::vector<T> first_column() const {
        std::vector<T> values;
        values.reserve(size());
        for (Row row : *this) values.push_back(row.next<T>());
        return values;
    }

private:
    std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

using RowsReader = std::function<void(const Rows&)>;

struct Notification {
    bool is_own = false;
    std::string payload;
};

inline constexpr Duration default_stall_limit = std::chrono::minutes{1};

/// How long a statement may take that does no real work, such as one that sets a connection up.
inline constexpr Duration brief_statement_limit = std::chrono::seconds{10};

/// Connects on first use, and again after the connection breaks. An Error of kind `unavailable`
/// from a commit means that the outcome is unknown, so nothing here ever repeats one.
///
/// A statement may take any time, as long as PostgreSQL is working on it. A connection that has gone silent
/// is given up, as backend.hpp describes.
class Connection {
public:
    /// PostgreSQL ends a transaction that we leave alone for `stall_limit`. Otherwise a process that is
    /// frozen or cut off would keep its locks from all the others.
    explicit Connection(std::string conninfo, Duration stall_limit = default_stall_limit);

    /// Makes a connection that gives up after `brief_statement_limit`, without probing its backend.
    [[nodiscard]] static Connection for_brief_statements(std::string conninfo);

    /// Sets what PostgreSQL shows as its `application_name`, now if it is open and after each reconnection.
    void set_name(std::string name) noexcept;

    /// Drops the connection if it has been idle and does not answer within a second. The next statement then
    /// reconnects.
    void drop_if_unresponsive() noexcept;

    template <class... Values>
    Rows run(const sql::Query& query, Values&&... values) {
        const std::array<Parameter, sizeof...(Values)> parameters{
            to_parameter(std::forward<Values>(values))...};
        post(query, parameters);
        return collect();
    }

    /// Like `run`, but within a transaction it does not wait for the answer. If this statement fails, a later
    /// one throws. A small statement may stay unsent until the next `run` or `wait`.
    template <class... Values>
    void send(const sql::Query& query, Values&&... values) {
        const std::array<Parameter, sizeof...(Values)> parameters{
            to_parameter(std::forward<Values>(values))...};
        post(query, parameters);
        if (!is_in_transaction_) collect();
    }

    /// Sends a statement together with the next one, which saves a round trip. `reader` gets the rows during
    /// the next `run` or `wait`, which throws if the reader does. If the transaction is rolled back first,
    /// `reader` is not called. Outside a transaction, a `run` or `wait` must follow at once.
    template <class... Values>
    void send_for(RowsReader reader, const sql::Query& query, Values&&... values) {
        const std::array<Parameter, sizeof...(Values)> parameters{
            to_parameter(std::forward<Values>(values))...};
        post(query, parameters);
        pending_.back() = std::move(reader);
    }

    /// Waits until every reader of `send_for` has been called.
    void wait();

    /// Runs statements that have no parameters, such as a migration.
    void run_script(const char* text);

    /// Commits if `work` returns and rolls back if it throws. Starts over after a deadlock.
    void transact(const std::function<void()>& work);

    /// Runs `work` on one snapshot of the database, or in the current transaction if there is one.
    void read_consistently(const std::function<void()>& work);

    /// Connects if necessary, and returns a number that rises with each new connection.
    [[nodiscard]] std::int64_t session();
    [[nodiscard]] int socket();
    [[nodiscard]] std::vector<Notification> take_notifications();

private:
    pg_conn* open();
    void identify_backend();
    /// Waits until the socket is ready for `events` of poll, and reads what has come.
    void await_socket(short events);
    void flush();
    pg_result* next_result();
    /// Waits for a script or a preparation. `was_sent` is what libpq returned for it.
    Rows finish(int was_sent);
    void post(const sql::Query& query, std::span<const Parameter> parameters);
    void send_posted();
    /// Waits for all that has been posted, and returns the rows of the last.
    Rows collect();
    Rows checked(pg_result* result);
    void run_in_transaction(const sql::Query& begin, const std::function<void()>& work);
    void roll_back() noexcept;
    void drop() noexcept;
    [[noreturn]] void drop_and_fail();
    [[noreturn]] void give_up(Duration silence, const std::string& cause);

    std::string conninfo_;
    Duration stall_limit_;
    std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
    std::unordered_set<std::string_view> prepared_;
    std::string name_;
    Backend backend_;
    std::optional<Backend> abandoned_;  ///< The backend of a lost connection. The next connection ends it.
    /// The timeout for each answer. Without one, a silent backend is probed.
    std::optional<Duration> time_limit_;
    bool is_brief_ = false;
    std::chrono::steady_clock::time_point last_received_;
    std::deque<RowsReader> pending_;           ///< The statements that await an answer. Most have no reader.
    std::optional<std::size_t> unsent_bytes_;  ///< It is absent if all statements have been sent.
    int pending_syncs_ = 0;
    bool is_in_transaction_ = false;
    std::int64_t session_ = 0;
};

}  // namespace htcgrid::db
