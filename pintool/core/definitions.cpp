#include "definitions.h"

#include "../stream/layout.h"

namespace mica {
namespace {

static_assert(max_block_instructions == MP_MAX_INSTRUCTIONS);
constexpr u32 largest_operand = 65536;  // bytes: well above the saved state of all of a CPU's registers

// The decoder says which accesses the instruction makes; the front end says where their addresses
// are. Slots that the decoder does not ask for, such as an emulator's scratch accesses, are ignored.
void add_operands(Form& form, std::span<const u64> slots, const std::vector<u32>& sizes, bool store) {
    std::vector<Operand> offered;
    for (u8 word = 0; word < slots.size(); word++) {
        const u64 slot = slots[word];
        if (!(slot & (store ? MP_STORE : MP_LOAD))) continue;
        const u32 size = slot >> MP_SLOT_SIZE_SHIFT;
        offered.push_back({.size = size, .word = word, .store = store, .optional = bool(slot & MP_LANE)});
    }
    if (offered.empty() || sizes.empty()) return;
    // To the decoder, the lanes of a gather or a masked access are one access. Here each is an operand.
    const bool has_lanes = offered[0].optional;
    const size_t count = has_lanes ? offered.size() : sizes.size();
    for (size_t i = 0; i < count; i++) {
        Operand operand = offered[std::min(i, offered.size() - 1)];
        if (!has_lanes && sizes[i]) operand.size = sizes[i];
        if (form.traits & repeats) operand.optional = true;  // the count may be zero
        require(operand.size > 0 && operand.size <= largest_operand);
        form.operands.push_back(operand);
    }
}

// For a front end that knows no slots. Where the decoder knows no size either, an optional byte stands for whatever
// will be observed: see observed.h.
void add_decoded_operands(Form& form, const std::vector<u32>& sizes, bool store) {
    for (const u32 size : sizes) {
        require(size <= largest_operand && form.operands.size() < MP_MAX_SLOTS);
        const bool optional = size == 0 || form.traits & repeats;
        form.operands.push_back({std::max(size, 1u), u8(form.operands.size()), store, optional});
    }
}

// Says whether a block ends in a system call that only reads a clock. Natively the vDSO answers those without the
// kernel, but Valgrind has none.
bool ends_in_clock_call(std::span<const Form* const> forms) {
    const Form& call = *forms.back();
    if (!(call.traits & system_call)) return false;
    bool selected = false;
    for (const Form* form : forms.first(forms.size() - 1))
        if (std::ranges::count(form->writes, call.call_number_register)) selected = form->traits & selects_clock_call;
    return selected;
}

u64 mix(u64 hash, u64 word, u64 multiplier) {
    unsigned __int128 product = static_cast<unsigned __int128>(hash ^ word) * multiplier;
    return u64(product) ^ u64(product >> 64);
}

}  // namespace

// `instruction` is one instruction's words in an MP_DEFINE record.
const Form* Definitions::form_of(std::span<const u64> instruction) {
    // Two independent hashes stand in for the words. They start from digits of pi.
    u64 key = 0x243f6a8885a308d3;
    u64 check = 0x13198a2e03707344;
    for (u64 word : instruction) {
        key = mix(key, word, hash_multiplier);
        check = mix(check, word, second_hash_multiplier);
    }
    Known& known = known_[key >> 1];
    if (known.form && known.check == check) return known.form;

    u8 length = instruction[0];
    require(length > 0 && length <= MP_MAX_INSTRUCTION_BYTES);
    Decoded decoded = decoder_({reinterpret_cast<const char*>(&instruction[1]), length});
    std::span<const u64> slots = instruction.subspan(MP_INSTRUCTION_WORDS);
    Form form{
        .length = length,
        .kind = decoded.kind,
        .register_operands = decoded.register_operands,
        .words = u8(slots.size()),
        .traits = decoded.traits,
        .reads = std::move(decoded.reads),
        .writes = std::move(decoded.writes),
        .operands = {},
        .address_reads = decoded.address_reads,
        .groups = decoded.groups,
        .call_number_register = decoded.call_number_register,
        .writes_back = decoded.writes_back,
    };
    if (!slots.empty() && slots[0] == MP_UNKNOWN) {
        add_decoded_operands(form, decoded.load_sizes, false);
        add_decoded_operands(form, decoded.store_sizes, true);
        form.words = form.operands.size();
    } else {
        add_operands(form, slots, decoded.load_sizes, false);
        add_operands(form, slots, decoded.store_sizes, true);
    }
    known = {code_.intern(std::move(form)), check};
    return known.form;
}

const Block& Definitions::define(std::span<const u64> payload, u32 file) {
    require(payload.size() > MP_DEFINE_WORDS);
    const u64 address = payload[1];
    const u64 file_offset = payload[2];
    const u64 length = payload[3];
    require(length > 0 && length <= max_block_instructions);

    const Form* storage[max_block_instructions];
    const std::span<const Form*> forms(storage, length);
    std::span<const u64> rest = payload.subspan(MP_DEFINE_WORDS);
    for (const Form*& form : forms) {
        require(!rest.empty());
        const size_t slots = rest[0] >> MP_SLOT_COUNT_SHIFT;
        require(slots <= MP_MAX_SLOTS && rest.size() >= MP_INSTRUCTION_WORDS + slots);
        form = form_of(rest.first(MP_INSTRUCTION_WORDS + slots));
        rest = rest.subspan(MP_INSTRUCTION_WORDS + slots);
    }
    if (ends_in_clock_call(forms)) {
        Form clock_read = *forms.back();
        clock_read.traits &= ~system_call;
        forms.back() = code_.intern(std::move(clock_read));
    }
    return code_.intern(address, file, file_offset, forms);
}

}  // namespace mica
