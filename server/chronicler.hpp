#pragma once

#include "launcher/wire/loop.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/system/process.hpp"
#include "server/workers.hpp"

namespace htcgrid::server {

/// Samples the load every few seconds while anything runs or changes, and otherwise does nothing at all.
/// Use it from the loop's thread.
class Chronicler {
public:
    Chronicler(net::EventLoop& loop, Workers& workers);

    /// Jobs or launchers have changed.
    void stir();

private:
    void sample_or_rest();

    net::EventLoop& loop_;
    Workers& workers_;
    net::Timer timer_{loop_, [this] { sample_or_rest(); }};
    bool is_resting_ = true;
    bool has_news_ = false;
    log::Complaint complain_;
};

}  // namespace htcgrid::server
