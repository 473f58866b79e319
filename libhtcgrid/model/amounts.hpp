// Amounts of named resources, such as half a GPU or two licences.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid {

/// An amount in thousandths, so that sums are exact.
using Amount = std::int64_t;
inline constexpr Amount whole_amount = 1000;

/// The one named resource that launchers find by themselves, and hand out as devices.
extern const char* const gpu_resource;

/// Rounds down, so that three tasks of 0.3333 fit where one of 1 does. Throws if the number is negative, too
/// large, or too small to count.
[[nodiscard]] Amount to_amount(double number, std::string_view name);
[[nodiscard]] constexpr double to_number(Amount amount) {
    return static_cast<double>(amount) / whole_amount;
}

/// Parses text such as "2" or "0.25".
[[nodiscard]] double parse_number(std::string_view text);

/// Throws unless the name may be that of a named resource.
void check_resource_name(std::string_view name);

/// Throws if a request or a node has too many named resources. Names are searched one by one.
void check_name_count(std::int64_t names);

/// Returns text such as "2 GPUs", "0.25 of a GPU" or "2 of "solver"".
[[nodiscard]] std::string describe_amount(std::string_view name, Amount amount);

/// Amounts by name. A name that is absent has the amount 0.
class Amounts {
public:
    Amounts() = default;
    /// Parses the text that the conversion to a string gives.
    explicit Amounts(std::string_view text);
    explicit Amounts(const std::map<std::string, double>& numbers);

    /// Returns text such as "fpga=1,solver=0.5". Equal amounts have the same text, so the tables hold this.
    explicit operator std::string() const;
    [[nodiscard]] std::map<std::string, double> as_numbers() const;

    [[nodiscard]] Amount operator[](std::string_view name) const;
    void set(const std::string& name, Amount amount);
    /// Sets one amount from text such as "solver=2".
    void assign(std::string_view text);
    void add(const Amounts& other, std::int64_t times = 1);

    [[nodiscard]] bool empty() const { return amounts_.empty(); }
    [[nodiscard]] auto begin() const { return amounts_.begin(); }
    [[nodiscard]] auto end() const { return amounts_.end(); }
    friend bool operator==(const Amounts&, const Amounts&) = default;

private:
    std::vector<std::pair<std::string, Amount>> amounts_;  // They are few, and are in order of name.
};

/// Returns a launcher's options for offering these amounts.
[[nodiscard]] std::vector<std::string> resource_options(const Amounts& amounts);

/// The two sides of NAME=AMOUNT.
struct NameAndAmount {
    std::string name;  ///< It is in lower case.
    std::string amount;
};

[[nodiscard]] NameAndAmount split_resource(std::string_view text);

/// A resource that belongs to the whole gateway and not to a node, such as a number of licences.
struct Pool {
    std::string name;
    double amount = 0;
    double used = 0;
};

/// What all the gateway's pools hold, and how much of that tasks have claimed.
struct PoolState {
    Amounts total;
    Amounts used;

    /// Returns the name of a pool that has too little left, or an empty string.
    [[nodiscard]] std::string_view short_pool(const Amounts& needed) const;
};

}  // namespace htcgrid
