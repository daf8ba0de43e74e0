#include "definitions.h"

#include "../stream/layout.h"

namespace mica {
namespace {

static_assert(max_block_instructions == MP_MAX_INSTRUCTIONS);
constexpr size_t instruction_words = 3;
constexpr u32 largest_operand = 65536;  // well above any xsave area

// The decoder says which accesses the instruction makes; the front end says where their addresses
// are. Slots that the decoder does not ask for, such as those VEX invents for `bt`, are ignored.
void add_operands(Form& form, std::span<const u64> slots, const std::vector<u32>& sizes, bool store) {
    std::vector<Operand> offered;
    for (u8 word = 0; word < slots.size(); word++)
        if (slots[word] & (store ? MP_STORE : MP_LOAD))
            offered.push_back({u32(slots[word] >> MP_SLOT_SIZE_SHIFT), word, store, bool(slots[word] & MP_LANE)});
    if (offered.empty() || sizes.empty()) return;
    bool lanes = offered[0].optional;
    for (size_t i = 0; i < (lanes ? offered.size() : sizes.size()); i++) {
        Operand operand = offered[std::min(i, offered.size() - 1)];
        if (!lanes && sizes[i]) operand.size = sizes[i];
        operand.optional |= bool(form.traits & repeats);
        require(operand.size > 0 && operand.size <= largest_operand);
        form.operands.push_back(operand);
    }
}

// Natively the vDSO answers these without the kernel, but Valgrind has none.
bool only_reads_clock(std::span<const Form* const> forms) {
    constexpr u8 call_number_register = 0;
    bool selected = false;
    for (const Form* form : forms.first(forms.size() - 1))
        if (std::ranges::count(form->writes, call_number_register)) selected = form->traits & selects_clock_call;
    return selected;
}

u64 mix(u64 hash, u64 word, u64 multiplier) {
    unsigned __int128 product = static_cast<unsigned __int128>(hash ^ word) * multiplier;
    return u64(product) ^ u64(product >> 64);
}

}  // namespace

const Form* Definitions::form_of(std::span<const u64> instruction) {
    u64 key = 0x243f6a8885a308d3, check = 0x13198a2e03707344;
    for (u64 word : instruction) {
        key = mix(key, word, 0x9e3779b97f4a7c15);
        check = mix(check, word, 0xc2b2ae3d27d4eb4f);
    }
    Known& known = known_[key >> 1];
    if (known.form && known.check == check) return known.form;

    u8 length = instruction[0];
    require(length > 0 && length <= MP_MAX_INSTRUCTION_BYTES);
    Decoded decoded = decoder_({reinterpret_cast<const char*>(&instruction[1]), length});
    std::span<const u64> slots = instruction.subspan(instruction_words);
    Form form{length,
              decoded.kind,
              decoded.register_operands,
              u8(slots.size()),
              decoded.traits,
              std::move(decoded.reads),
              std::move(decoded.writes),
              {},
              decoded.address_reads,
              decoded.groups};
    add_operands(form, slots, decoded.load_sizes, false);
    add_operands(form, slots, decoded.store_sizes, true);
    known = {code_.intern(std::move(form)), check};
    return known.form;
}

const Block& Definitions::define(std::span<const u64> payload, u32 file) {
    require(payload.size() > 4 && payload[3] > 0 && payload[3] <= max_block_instructions);
    const Form* forms[max_block_instructions];
    std::span<const u64> rest = payload.subspan(4);
    for (size_t i = 0; i < payload[3]; i++) {
        require(!rest.empty());
        size_t slots = rest[0] >> 8;
        require(slots <= MP_MAX_SLOTS && rest.size() >= instruction_words + slots);
        forms[i] = form_of(rest.first(instruction_words + slots));
        rest = rest.subspan(instruction_words + slots);
    }
    if (const Form*& last = forms[payload[3] - 1];
        last->traits & system_call && only_reads_clock({forms, payload[3]})) {
        Form clock_read = *last;
        clock_read.traits &= ~system_call;
        last = code_.intern(std::move(clock_read));
    }
    return code_.intern(payload[1], file, payload[2], {forms, payload[3]});
}

}  // namespace mica
