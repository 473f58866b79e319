// Walks over the members of a struct that BOOST_DESCRIBE_STRUCT has listed.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/describe/class.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>

namespace htcgrid {

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
concept Vector = std::same_as<T, std::vector<typename T::value_type>>;

template <class T>
concept Map = std::same_as<T, std::map<std::string, typename T::mapped_type>>;

template <class Object>
using DescribedMembers =
    boost::describe::describe_members<Object, boost::describe::mod_public | boost::describe::mod_inherited>;

/// Boost lists at most 52 members at once. A larger struct lists the rest for a subclass, and names them
/// here.
template <class Object>
struct MoreMembers {
    using List = boost::mp11::mp_list<>;
};

template <class Object>
using Members = boost::mp11::mp_append<DescribedMembers<std::remove_const_t<Object>>,
                                       typename MoreMembers<std::remove_const_t<Object>>::List>;

/// A member whose field in JSON has another name is given that name by a specialisation of this.
template <auto member>
inline constexpr const char* json_name = nullptr;

/// A member with this JSON name is written as fields of the enclosing object. Only a map of numbers is read
/// so.
inline constexpr const char* other_fields = "";

template <class Object>
struct Fields {
    static void list(auto& object, auto field) {
        boost::mp11::mp_for_each<Members<Object>>([&]<class Member>(Member) {
            constexpr const char* other_name = json_name<Member::pointer>;
            field(other_name == nullptr ? Member::name : other_name, object.*Member::pointer);
        });
    }
};

/// Calls `visit(name, member)` for each member, with the name of its field in JSON.
template <class Object, class Visit>
void for_each_field(Object& object, Visit visit) {
    Fields<std::remove_const_t<Object>>::list(object, visit);
}

/// Calls `visit(&One::member, &Other::member, name)` for each name that both structs have.
template <class One, class Other, class Visit>
void for_each_common_member(Visit visit) {
    boost::mp11::mp_for_each<Members<One>>([&]<class Left>(Left) {
        boost::mp11::mp_for_each<Members<Other>>([&]<class Right>(Right) {
            if constexpr (std::string_view{Left::name} == Right::name)
                visit(Left::pointer, Right::pointer, Left::name);
        });
    });
}

/// A struct whose members override those of another where they are not absent says so by specialising this.
template <class T>
inline constexpr bool is_overrides = false;

template <class T>
concept Overrides = is_overrides<T>;

/// Whether a member is an empty optional, an empty container, or overrides that are all absent.
template <class T>
bool is_absent(const T& member) {
    if constexpr (Optional<T>) {
        return !member.has_value();
    } else if constexpr (requires { member.empty(); }) {
        return member.empty();
    } else if constexpr (Overrides<T>) {
        bool are_all_absent = true;
        for_each_field(member, [&](const char*, const auto& inner) { are_all_absent &= is_absent(inner); });
        return are_all_absent;
    } else {
        return false;
    }
}

}  // namespace htcgrid
