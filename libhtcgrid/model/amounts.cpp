#include "libhtcgrid/model/amounts.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

void check_name_count(std::int64_t names) {
    if (names > limits::named_resources)
        fail(ErrorKind::too_large, "the limit is {} named resources", limits::named_resources);
}

Amount to_amount(double number, std::string_view name) {
    // Without the small addition, a number such as 0.29 would be rounded down to 0.289.
    const double thousandths = std::floor(number * whole_amount + 1e-3);
    if (const bool is_in_range = number == 0 || (thousandths >= 1 && number <= limits::resource_amount);
        !is_in_range) {
        refuse("{} must be 0 or a number from 0.001 to {}, not {}", printable(name),
               with_commas(limits::resource_amount), number);
    }
    return static_cast<Amount>(thousandths);
}

double parse_number(std::string_view text) {
    const std::string_view digits = trim(text);
    const char* const end = std::to_address(digits.end());
    double number = 0;
    const auto [stop, error] = std::from_chars(std::to_address(digits.begin()), end, number);
    if (error != std::errc{} || stop != end || !std::isfinite(number))
        refuse("{} is not a number such as 2 or 0.25", quote(text));
    return number;
}

void check_resource_name(std::string_view name) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
    if (name.empty() || std::ssize(name) > limits::resource_name_bytes ||
        letters.find(name.front()) == std::string_view::npos ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != std::string_view::npos) {
        refuse(
            "{} cannot be the name of a resource, which is a lower-case letter and then up to {} more of "
            "them, digits and . - _",
            quote(name), limits::resource_name_bytes - 1);
    }
    for (const auto& [mistake, meant] : {std::pair{"cpu", "cpus"},
                                         {"cores", "cpus"},
                                         {"gpu", gpu_resource},
                                         {"mem", "memory"},
                                         {"walltime", "time"}}) {
        if (name == mistake) refuse("there is no resource {}", quote(name), Remedy{"write {}", meant});
    }
    constexpr std::array taken{"cpus", "memory", "mode", "nodes", "ranks", "time"};
    if (std::ranges::count(taken, name) > 0)
        refuse("{} has an option or a field of its own, and is no named resource", quote(name));
}

std::string describe_amount(std::string_view name, Amount amount) {
    if (name != gpu_resource) return fmt::format("{} of {}", to_number(amount), quote(name));
    if (amount % whole_amount == 0) return count_of(amount / whole_amount, "GPU");
    return fmt::format("{} of a GPU", to_number(amount));
}

NameAndAmount split_resource(std::string_view text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos) refuse("{} is not like NAME=AMOUNT, as in solver=1", quote(text));
    return {lower_case(trim(text.substr(0, equals))), std::string{trim(text.substr(equals + 1))}};
}

Amounts::Amounts(std::string_view text) {
    for (const std::string& entry : comma_list(text)) assign(entry);
}

Amounts::Amounts(const std::map<std::string, double>& numbers) {
    check_name_count(std::ssize(numbers));
    for (const auto& [name, number] : numbers) set(name, to_amount(number, name));
}

Amounts::operator std::string() const {
    std::string text;
    for (const auto& [name, amount] : amounts_)
        text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, to_number(amount));
    return text;
}

std::map<std::string, double> Amounts::as_numbers() const {
    std::map<std::string, double> numbers;
    for (const auto& [name, amount] : amounts_) numbers[name] = to_number(amount);
    return numbers;
}

Amount Amounts::operator[](std::string_view name) const {
    for (const auto& [own_name, amount] : amounts_) {
        if (own_name == name) return amount;
    }
    return 0;
}

void Amounts::set(const std::string& name, Amount amount) {
    auto entry = std::ranges::find_if(amounts_, [&](const auto& own) { return own.first >= name; });
    if (entry == amounts_.end() || entry->first != name) entry = amounts_.emplace(entry, name, 0);
    entry->second = amount;
    if (amount == 0) amounts_.erase(entry);
}

void Amounts::assign(std::string_view text) {
    const auto [name, amount] = split_resource(text);
    check_resource_name(name);
    set(name, to_amount(parse_number(amount), name));
    check_name_count(std::ssize(amounts_));
}

void Amounts::add(const Amounts& other, std::int64_t times) {
    for (const auto& [name, amount] : other) set(name, (*this)[name] + times * amount);
}

std::vector<std::string> resource_options(const Amounts& amounts) {
    std::vector<std::string> options;
    for (const auto& [name, amount] : amounts)
        options.push_back(fmt::format("--resource={}={}", name, to_number(amount)));
    return options;
}

std::string_view PoolState::short_pool(const Amounts& needed) const {
    for (const auto& [name, amount] : needed) {
        if (amount > total[name] - used[name]) return name;
    }
    return {};
}

}  // namespace htcgrid
