#include "bench/workload.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "libhtcgrid/base/units.hpp"

namespace htcgrid::bench {
namespace {

constexpr int half_hours = 48;
constexpr double half_hour = 1800;

double normal(Random& random) {
    const double radius = std::sqrt(-2 * std::log(uniform(random)));
    return radius * std::cos(2 * std::numbers::pi * uniform(random));
}

/// Marsaglia and Tsang's method, for a shape of at least 1.
double gamma_variate(Random& random, double shape, double scale) {
    const double d = shape - 1.0 / 3;
    for (;;) {
        const double x = normal(random);
        const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
        if (v > 0 && std::log(uniform(random)) < x * x / 2 + d - d * v + d * std::log(v))
            return d * v * scale;
    }
}

int draw_nodes(Random& random, int machine_nodes) {
    constexpr double serial = 0.244;
    constexpr double power_of_two = 0.576;
    const double kind = uniform(random);
    if (kind <= serial) return 1;
    const double high = std::log2(machine_nodes);
    const double middle = std::max(high - 2.5, 1.5);
    const auto [from, to] = uniform(random) <= 0.86 ? std::pair{0.8, middle} : std::pair{middle, high};
    const double doublings = from + (to - from) * uniform(random);
    const double nodes = std::exp2(kind <= serial + power_of_two ? std::round(doublings) : doublings);
    return std::min(static_cast<int>(std::lround(nodes)), machine_nodes);
}

/// Draws a job's run time in seconds. Wide jobs are more often long.
double draw_length(Random& random, int nodes) {
    for (;;) {
        const bool is_brief = uniform(random) <= 0.78 - 0.0054 * nodes;
        const double logarithm =
            is_brief ? gamma_variate(random, 4.2, 0.94) : gamma_variate(random, 312, 0.03);
        if (logarithm <= 12) return std::exp(logarithm);
    }
}

/// Draws the time between two arrivals, in seconds, for an hour that is as busy as the average.
double draw_gap(Random& random) {
    for (;;) {
        if (const double logarithm = gamma_variate(random, 10.2303 * 1.0225, 0.4871); logarithm <= 13)
            return std::exp(logarithm);
    }
}

/// How busy each half hour of the day is, with a mean of 1. The model's day begins with the 11th.
std::array<double, half_hours> daily_cycle() {
    std::array<double, half_hours> weights{};
    for (int x = 11; x < 11 + half_hours; ++x)
        weights.at((x - 1) % half_hours) = std::pow(x, 8.1737 - 1) * std::exp(-x / 3.9631);
    const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / half_hours;
    for (double& weight : weights) weight /= mean;
    return weights;
}

/// Converts seconds at the average arrival rate into seconds on the clock, following the daily cycle.
double to_clock_seconds(double average_seconds) {
    static const std::array<double, half_hours> weights = daily_cycle();
    const double days = std::floor(average_seconds / (half_hours * half_hour));
    double left = average_seconds / half_hour - days * half_hours;
    int bucket = 0;
    for (; bucket < half_hours - 1 && left > weights.at(bucket); ++bucket) left -= weights.at(bucket);
    return (days * half_hours + bucket + left / weights.at(bucket)) * half_hour;
}

Duration whole_seconds(double seconds) {
    return std::chrono::ceil<std::chrono::seconds>(std::chrono::duration<double>{seconds});
}

}  // namespace

double uniform(Random& random) {
    return static_cast<double>((random() >> 11U) + 1) / static_cast<double>(1ULL << 53U);
}

std::vector<RigidJob> make_workload(Random& random, int machine_nodes, Duration span, double load,
                                    Duration longest) {
    std::vector<RigidJob> jobs;
    std::vector<double> arrivals;
    double elapsed = 0;
    for (double work = 0; work < load * machine_nodes * in_seconds(span);) {
        const int nodes = draw_nodes(random, machine_nodes);
        jobs.push_back(
            {.nodes = nodes, .length = std::min(whole_seconds(draw_length(random, nodes)), longest)});
        work += nodes * in_seconds(jobs.back().length);
        elapsed += draw_gap(random);
        arrivals.push_back(elapsed);
    }
    for (std::size_t i = 0; i < jobs.size(); ++i)
        jobs[i].arrival = whole_seconds(to_clock_seconds(arrivals[i] / elapsed * in_seconds(span)));
    return jobs;
}

}  // namespace htcgrid::bench
