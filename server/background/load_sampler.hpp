#pragma once

#include "launcher/wire/loop.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/config/log.hpp"
#include "server/background/worker_pool.hpp"

namespace htcgrid::server {

/// Samples the load every few seconds while anything runs or changes, and otherwise does nothing at all.
/// Use it from the loop's thread.
class LoadSampler {
public:
    LoadSampler(net::EventLoop& loop, WorkerPool& workers);

    /// Call this when jobs or launchers have changed.
    void note_activity();

private:
    void sample_or_pause();

    net::EventLoop& loop_;
    WorkerPool& workers_;
    net::Timer timer_{loop_, [this] { sample_or_pause(); }};
    bool is_paused_ = true;
    bool has_activity_ = false;
    log::RateLimitedWarning warn_;
};

}  // namespace htcgrid::server
