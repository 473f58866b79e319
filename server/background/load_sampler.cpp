#include "server/background/load_sampler.hpp"

#include <algorithm>
#include <utility>

#include "server/store/history.hpp"

namespace htcgrid::server {
namespace {

constexpr Duration sample_interval = std::chrono::seconds{5};
/// Several gateways take turns, and need not each add samples of their own.
constexpr Duration shortest_sample = std::chrono::seconds{4};
/// With very many slots, samples come less often rather than take more than 1/50 of the time.
constexpr int pause_to_sample_ratio = 50;

}  // namespace

LoadSampler::LoadSampler(net::EventLoop& loop, WorkerPool& workers) : loop_{loop}, workers_{workers} {
    note_activity();
}

void LoadSampler::note_activity() {
    has_activity_ = true;
    // Sample at once, so that the work which begins now is not spread over the pause before it.
    if (std::exchange(is_paused_, false)) timer_.set({});
}

void LoadSampler::sample_or_pause() {
    is_paused_ = !std::exchange(has_activity_, false);
    if (is_paused_) return;
    workers_.submit("", [this](store::Database& database) {
        const auto began = Clock::now();
        bool goes_on = true;
        try {
            goes_on = store::sample_load(database.connection(), shortest_sample);
        } catch (const Error& error) {
            warn_(fmt::format("the history of the load is held up: {}", error.what()));
        }
        const auto pause = std::clamp<Clock::duration>(pause_to_sample_ratio * (Clock::now() - began),
                                                       sample_interval, std::chrono::minutes{1});
        loop_.post([this, goes_on, pause] {
            has_activity_ = has_activity_ || goes_on;
            timer_.set(pause);
        });
    });
}

}  // namespace htcgrid::server
