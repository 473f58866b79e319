#pragma once

#include <vector>

#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Moves the large items that the database had before its file store into that store, a few at a time.
/// Readers find each item in one place or the other, so work goes on meanwhile, and several gateways may do
/// this at once.
class ItemMover {
public:
    /// Returns whether there may be more to move.
    bool move_some(Database& database);

private:
    struct ChunkKey {
        JobId job{};
        TaskIndex index = 0;
        int attempt = 0;
        int output_number = 0;
        std::int64_t offset = 0;
    };

    bool move_some_inputs(db::Connection& connection);
    bool move_some_chunks(Database& database);
    static void move_chunks(Ledger& ledger, const std::vector<ChunkKey>& chunks);

    std::int64_t last_input_ = 0;
    ChunkKey last_chunk_;
};

}  // namespace htcgrid::store
