#include "gram_adapter/store/forwarded_streams.hpp"

#include "libhtcgrid/store/ledger.hpp"
#include "schemas/forwarded_streams.sql.hpp"

namespace htcgrid::store {

void add_forwarded_stream(Ledger& ledger, GridJobId job, const ForwardedStream& forwarded) {
    const auto& [index, attempt, output_number, offset, skip] = forwarded.position;
    ledger.connection().run(sql::add_forwarded_stream, job, forwarded.source, forwarded.stream, forwarded.url,
                            forwarded.peer, forwarded.follows, index, attempt, output_number, offset, skip);
    ledger.hint().callbacks = true;
}

void remove_forwarded_streams(Ledger& ledger, GridJobId job) {
    ledger.connection().run(sql::remove_forwarded_streams, job);
    ledger.hint().callbacks = true;
}

bool has_forwarded_streams(db::Connection& connection) {
    return connection.run(sql::has_forwarded_streams).front().next<bool>();
}

std::vector<StoredForwardedStream> forwarded_streams_with_new_output(db::Connection& connection) {
    std::vector<StoredForwardedStream> forwarded_streams;
    for (db::Row row : connection.run(sql::read_forwarded_streams_with_new_output)) {
        auto& [id, job, owner, forwarded, failures, due_in] = forwarded_streams.emplace_back();
        auto& [index, attempt, output_number, offset, skip] = forwarded.position;
        row.read(id, job, owner, forwarded.source, forwarded.stream, forwarded.url, forwarded.peer,
                 forwarded.follows, index, attempt, output_number, offset, skip, failures, due_in);
    }
    return forwarded_streams;
}

void note_forwarding_failure(db::Connection& connection, ForwardedStreamId id, const std::string& failure) {
    connection.run(sql::note_forwarding_failure, id, failure);
}

void begin_sending_piece(db::Connection& connection, ForwardedStreamId id) {
    connection.run(sql::begin_sending_piece, id);
}

void advance_forwarded_stream(db::Connection& connection, ForwardedStreamId id,
                              const StreamPiece& delivered) {
    const auto& [index, attempt, output_number, offset, skip] = delivered.next;
    connection.run(sql::advance_forwarded_stream, id, index, attempt, output_number, offset, skip,
                   delivered.has_caught_up ? delivered.version : -1);
}

void postpone_forwarded_stream(db::Connection& connection, ForwardedStreamId id, Duration pause) {
    connection.run(sql::postpone_forwarded_stream, id, pause);
}

void end_forwarded_stream(db::Connection& connection, ForwardedStreamId id,
                          const std::optional<std::string>& failure) {
    connection.run(sql::end_forwarded_stream, id, failure);
}

}  // namespace htcgrid::store
