// What a reader has been given of a running task's stream. The task may run again, and print something else.
#pragma once

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/client/long_output.hpp"
#include "libhtcgrid/model/rerun_output.hpp"

namespace htcgrid::cli {

class FollowedStream {
public:
    [[nodiscard]] std::int64_t size() const { return size_; }
    void add(std::string_view bytes);

    /// Says whether that attempt's stream begins with what has been given. If it differs, the reader starts
    /// over.
    [[nodiscard]] RerunOutput go_on_with(int attempt, const api::StoredStream& stream, bool has_ended);

private:
    [[nodiscard]] RerunOutput compare(const api::StoredStream& stream, bool has_ended);

    int attempt_ = 0;
    std::int64_t size_ = 0;
    std::string beginning_;
    Sha256 rest_;  ///< The digest of what follows the beginning.
};

}  // namespace htcgrid::cli
