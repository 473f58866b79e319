#pragma once

#include <compare>

#include <htcgrid/job.hpp>

#include "schemas/launcher.pb.h"

namespace htcgrid {

/// Identifies one attempt at one task.
struct AttemptKey {
    JobId job{};
    TaskIndex index = 0;
    int number = 0;
    std::int64_t token = 0;  ///< It is random, so that a restored database cannot repeat a key.
    friend auto operator<=>(const AttemptKey&, const AttemptKey&) = default;
};

[[nodiscard]] inline AttemptKey key_of(const wire::AttemptId& id) {
    return {JobId{id.job()}, id.index(), id.number(), id.token()};
}

inline void set_id(wire::AttemptId& id, const AttemptKey& key) {
    id.set_job(static_cast<std::int64_t>(key.job));
    id.set_index(key.index);
    id.set_number(key.number);
    id.set_token(key.token);
}

}  // namespace htcgrid
