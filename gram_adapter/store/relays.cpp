#include "gram_adapter/store/relays.hpp"

#include "libhtcgrid/store/ledger.hpp"
#include "schemas/relays.sql.hpp"

namespace htcgrid::store {

void add_relay(Ledger& ledger, GridJobId job, const Relay& relay) {
    const auto& [index, attempt, output_number, offset, skip] = relay.position;
    ledger.connection().run(sql::add_relay, job, relay.source, relay.stream, relay.url, relay.peer,
                            relay.follows, index, attempt, output_number, offset, skip);
    ledger.hint().notices = true;
}

void remove_relays(Ledger& ledger, GridJobId job) {
    ledger.connection().run(sql::remove_relays, job);
    ledger.hint().notices = true;
}

bool has_relays(db::Connection& connection) {
    return connection.run(sql::has_relays).front().next<bool>();
}

std::vector<StoredRelay> relays_with_new_output(db::Connection& connection) {
    std::vector<StoredRelay> relays;
    for (db::Row row : connection.run(sql::read_relays_with_new_output)) {
        auto& [id, job, owner, relay, failures, due_in] = relays.emplace_back();
        auto& [index, attempt, output_number, offset, skip] = relay.position;
        row.read(id, job, owner, relay.source, relay.stream, relay.url, relay.peer, relay.follows, index,
                 attempt, output_number, offset, skip, failures, due_in);
    }
    return relays;
}

void note_relay_failure(db::Connection& connection, RelayId id, const std::string& failure) {
    connection.run(sql::note_relay_failure, id, failure);
}

void begin_relay_piece(db::Connection& connection, RelayId id) {
    connection.run(sql::begin_relay_piece, id);
}

void advance_relay(db::Connection& connection, RelayId id, const StreamPiece& delivered) {
    const auto& [index, attempt, output_number, offset, skip] = delivered.next;
    connection.run(sql::advance_relay, id, index, attempt, output_number, offset, skip,
                   delivered.has_caught_up ? delivered.version : -1);
}

void postpone_relay(db::Connection& connection, RelayId id, Duration pause) {
    connection.run(sql::postpone_relay, id, pause);
}

void end_relay(db::Connection& connection, RelayId id, const std::optional<std::string>& failure) {
    connection.run(sql::end_relay, id, failure);
}

}  // namespace htcgrid::store
