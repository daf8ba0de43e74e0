// The kinds and traits by which decoders describe instructions. Python reads both tables through the bridge.
//
// The names are part of the names of counts in profiles, so none may change. To add a trait, give it the next free bit
// and a row; a decoder can then set it.
#pragma once

#include <string_view>

#include "../core/code.h"

namespace mica {

// Every instruction has exactly one kind.
inline constexpr std::array kind_names{"control", "integer", "multiply", "divide", "float", "vector", "stack",
                                       "shift",   "string",  "system",   "nop",    "move",  "other"};

consteval u8 kind_named(std::string_view name) { return index_of_name(kind_names, name); }

static_assert(kind_named("control") == control_kind && kind_named("other") == other_kind);

// The traits that only the analyses look at. Those that the core acts on are in core/code.h.
inline constexpr Traits procedure_call = first_free_trait << 0;
inline constexpr Traits procedure_return = first_free_trait << 1;
inline constexpr Traits wide_vector = first_free_trait << 2;  // uses a register of more than 128 bits
inline constexpr Traits register_move = first_free_trait << 3;
inline constexpr Traits float_divide = first_free_trait << 4;  // or a root, or a transcendental function
inline constexpr Traits vector_float = first_free_trait << 5;
inline constexpr Traits x87_float = first_free_trait << 6;
inline constexpr Traits avx512 = first_free_trait << 7;  // has its encoding, or uses its mask registers
inline constexpr Traits serializing = first_free_trait << 8;
inline constexpr Traits spin_hint = first_free_trait << 9;
inline constexpr Traits transcendental = first_free_trait << 10;
inline constexpr Traits scalable_vector = first_free_trait << 11;  // of Arm's SVE

struct NamedTrait {
    const char* name;
    Traits bit;
    bool counted = true;  // the instruction mix has a count `trait_NAME`
};

inline constexpr NamedTrait named_traits[] = {
    {"conditional", conditional},
    {"indirect", indirect},
    {"call", procedure_call},
    {"return", procedure_return},
    {"atomic", atomic_access},
    {"syscall", system_call},
    {"wide", wide_vector},
    {"register_move", register_move},
    {"float_divide", float_divide},
    {"vector_float", vector_float},
    {"x87", x87_float},
    {"avx512", avx512},
    {"serializing", serializing},
    {"pause", spin_hint},
    {"transcendental", transcendental},
    {"sve", scalable_vector},
    {.name = "repeats", .bit = repeats, .counted = false},
    {.name = "asks_cpu", .bit = asks_cpu, .counted = false},
    {.name = "region_start", .bit = region_start, .counted = false},
    {.name = "region_stop", .bit = region_stop, .counted = false},
    {.name = "selects_clock_call", .bit = selects_clock_call, .counted = false},
    {.name = "may_trap", .bit = may_trap, .counted = false},
};

consteval bool each_trait_has_a_bit_to_itself() {
    Traits taken = 0;
    for (const NamedTrait& trait : named_traits) {
        if (!std::has_single_bit(trait.bit) || taken & trait.bit) return false;
        taken |= trait.bit;
    }
    return true;
}
static_assert(each_trait_has_a_bit_to_itself());

// The classes are the counts of the instruction mix: these two, the kinds, and then the traits that are counted.
inline std::vector<std::string> class_names() {
    std::vector<std::string> names{"with_load", "with_store"};
    for (const char* kind : kind_names) names.push_back(std::string("kind_") + kind);
    for (const NamedTrait& trait : named_traits)
        if (trait.counted) names.push_back(std::string("trait_") + trait.name);
    return names;
}
inline constexpr unsigned class_count =
    2 + kind_names.size() + std::ranges::count(named_traits, true, &NamedTrait::counted);
static_assert(class_count <= 32);

// A bit for each class that the instruction is in.
inline u32 classes_of(const Form& form) {
    u32 classes = 4 << form.kind;
    for (const Operand& operand : form.operands) classes |= operand.store ? 2 : 1;
    unsigned bit = 2 + kind_names.size();
    for (const NamedTrait& trait : named_traits)
        if (trait.counted) classes |= u32{(form.traits & trait.bit) != 0} << bit++;
    return classes;
}

}  // namespace mica
