#include "server/chronicler.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/store/history.hpp"

namespace htcgrid::server {
namespace {

constexpr Duration sample_interval = std::chrono::seconds{5};
/// Several gateways take turns, and need not each add samples of their own.
constexpr Duration shortest_sample = std::chrono::seconds{4};
/// With very many slots, samples come less often rather than take more than this share of the time.
constexpr int inverse_share = 50;

}  // namespace

Chronicler::Chronicler(net::EventLoop& loop, Workers& workers) : loop_{loop}, workers_{workers} {
    stir();
}

void Chronicler::stir() {
    has_news_ = true;
    // At once, so that the work which begins now is not spread over the pause before it.
    if (std::exchange(is_resting_, false)) timer_.set({});
}

void Chronicler::sample_or_rest() {
    is_resting_ = !std::exchange(has_news_, false);
    if (is_resting_) return;
    workers_.submit([this](store::Database& database) {
        const auto began = Clock::now();
        bool goes_on = true;
        try {
            goes_on = store::sample_load(database.connection(), shortest_sample);
        } catch (const Error& error) {
            complain_(fmt::format("the history of the load is held up: {}", error.what()));
        }
        const auto pause = std::clamp<Clock::duration>(inverse_share * (Clock::now() - began),
                                                       sample_interval, std::chrono::minutes{1});
        loop_.post([this, goes_on, pause] {
            has_news_ = has_news_ || goes_on;
            timer_.set(pause);
        });
    });
}

}  // namespace htcgrid::server
