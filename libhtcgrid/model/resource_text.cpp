#include "libhtcgrid/model/resource_text.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/amounts.hpp"

namespace htcgrid {
namespace {

template <class Size>
void read_range(std::string_view text, Size (*parse)(std::string_view), std::optional<Size>& least,
                std::optional<Size>& most) {
    const std::size_t dots = text.find("..");
    least = parse(text.substr(0, dots));
    if (least == Size{}) refuse("the limit must be above 0", Remedy{"for no limit, leave the option out"});
    if (dots == std::string_view::npos) return;
    most = parse(text.substr(dots + 2));
    if (most < least) refuse("the range {} runs backwards", quote(text), Remedy{"write the least first"});
}

}  // namespace

void read_resource(TaskSpec& task, const std::string& name, std::string_view text) {
    TaskResources& needs = task.resources;
    if (name == "memory") return read_range(text, parse_size, needs.memory, task.max_memory);
    if (name == "time") return read_range(text, parse_duration, needs.time, task.max_time);
    if (name == "cpus") {
        constexpr int most = 1'000'000;
        needs.cpus = to_integer<int>(trim(text));
        if (needs.cpus < 1 || needs.cpus > most)
            refuse("{} is not a whole number from 1 to {}", quote(text), most);
        return;
    }
    check_resource_name(name);
    const double number = to_number(to_amount(parse_number(text), name));
    if (name == gpu_resource) {
        needs.gpus = number;
    } else {
        needs.named[name] = number;
    }
}

}  // namespace htcgrid
