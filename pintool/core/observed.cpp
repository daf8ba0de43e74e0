#include "observed.h"

#include <numeric>

#include "definitions.h"

namespace mica {
namespace {

constexpr u32 most_lanes =
    127;  // of the loads or the stores of an instruction: together they must be counted in a byte
constexpr size_t header_words = 2;

bool is_observed(u64 header) { return header >> MP_KIND_SHIFT == MP_OBSERVED; }
u64 address_of(u64 access) { return access & MP_ACCESS_ADDRESS_MASK; }
bool is_store(u64 access) { return access >> MP_ACCESS_STORE_SHIFT & 1; }
unsigned instruction_of(u64 access) { return access % (u64{1} << MP_ACCESS_SIZE_SHIFT) >> MP_ACCESS_INSTRUCTION_SHIFT; }
u64 size_of(u64 access) { return access >> MP_ACCESS_SIZE_SHIFT; }

// It is the first that can fault after the last that made an access, or that one itself if it has more to make.
unsigned faulting_instruction(const Block& block, std::span<const u64> accesses) {
    unsigned index = 0;
    if (!accesses.empty()) {
        index = instruction_of(accesses.back());
        require(index < block.length);
        const std::vector<Operand>& operands = block.forms[index]->operands;
        const bool has_store_left = !operands.empty() && operands.back().store && !is_store(accesses.back());
        if (has_store_left && !(block.forms[index]->traits & atomic_access)) return index;
        index++;
    }
    const unsigned first = index;
    for (; index + 1 < block.length; index++)
        if (!block.forms[index]->operands.empty() || block.forms[index]->traits & may_trap) return index;
    return std::min<unsigned>(first, block.length - 1);
}

// Says whether the decoder knows all that the instruction accesses. A conditional store may fail.
bool has_fixed_accesses(const Form& form) {
    return !(form.traits & atomic_access) && std::ranges::none_of(form.operands, &Operand::optional);
}

}  // namespace

const u64* ObservedRecords::execute(std::span<const Block* const> blocks, Repeats& repeats, const u64* at,
                                    const u64* end) {
    while (at < end && is_observed(*at)) {
        const u64* const after = repeats.open() ? at : execute_as_decoded(blocks, at, end);
        if (after != at) {
            at = after;
            continue;
        }
        const size_t words = u32(*at);
        require(words > 0 && words < size_t(end - at) && u32(at[1]) < blocks.size());
        execute_unusual(*blocks[u32(at[1])], at[1], {at + header_words, words - 1}, repeats);
        at += 1 + words;
    }
    return at;
}

// The common case: a run of whole blocks whose accesses are those of the decoder.
const u64* ObservedRecords::execute_as_decoded(std::span<const Block* const> blocks, const u64* at, const u64* end) {
    constexpr size_t read_ahead = 128;  // words; the writer's core has them in its cache
    constexpr size_t most_executions = 64, usual_addresses = 256;
    Execution executions[most_executions];
    u64 addresses[usual_addresses + max_block_instructions * max_regular_operands];
    size_t count = 0;
    for (u64* next = addresses; count < most_executions && next < addresses + usual_addresses; count++) {
        __builtin_prefetch(at + read_ahead);
        if (size_t(end - at) < header_words || u32(at[1]) >= blocks.size()) break;
        const Block& block = *blocks[u32(at[1])];
        const size_t accesses = block.access_count;
        const bool is_whole = u8(at[1] >> MP_COMPLETED_SHIFT) == block.length;
        if (at[0] != (u64{MP_OBSERVED} << MP_KIND_SHIFT | (1 + accesses)) || !is_whole) break;
        if (block.irregular || block.words != accesses || header_words + accesses > size_t(end - at)) break;
        u64 differences = 0;
        for (size_t i = 0; i < accesses; i++) {
            const Access& pattern = block.accesses[i];
            next[i] = at[header_words + i] ^ mp_access(0, pattern.store(), pattern.instruction, pattern.size);
            differences |= next[i];
        }
        if (differences > MP_ACCESS_ADDRESS_MASK) break;
        executions[count] = {&block, next, bool(at[1] & MP_TAKEN)};
        next += accesses;
        at += header_words + accesses;
    }
    pipeline_.execute({executions, count});
    return at;
}

// Runs each instruction that needs a variant, or repeats, by itself, and the stretches between those as parts.
void ObservedRecords::execute_unusual(const Block& block, u64 execution, std::span<const u64> accesses,
                                      Repeats& repeats) {
    const u8 stated = execution >> MP_COMPLETED_SHIFT;
    unsigned completed = stated == MP_FAULTED ? faulting_instruction(block, accesses) : stated;
    require(completed <= block.length);
    const bool taken = execution & MP_TAKEN;
    unsigned begin = 0;
    words_.clear();
    for (unsigned index = 0; index < completed; index++) {
        const Form& form = *block.forms[index];
        const auto others = std::ranges::find_if(accesses, [&](u64 access) { return instruction_of(access) != index; });
        collect_runs({accesses.begin(), others});
        accesses = {others, accesses.end()};
        if (take_as_decoded(form)) continue;

        // The front end hears of the last instruction before it runs, so it cannot tell that it has faulted.
        const bool is_last = index + 1 == block.length;
        if (is_last && has_fixed_accesses(form) && runs_[0].empty() && runs_[1].empty()) {
            completed = index;
            break;
        }
        execute_part(block, begin, index, false, repeats);
        begin = index + 1;
        const Block& instruction = slice(block, index, index + 1);
        if (!repeats.continues_with(instruction)) repeats.close(pipeline_);
        if (instruction.repeats) iterate(instruction, repeats);
        else execute_variant(instruction, taken && is_last);
    }
    execute_part(block, begin, completed, taken && completed == block.length, repeats);
}

// Joins what the front end could not: accesses that are long, or that came in another order than that of addresses.
void ObservedRecords::collect_runs(std::span<const u64> accesses) {
    for (std::vector<Run>& runs : runs_) runs.clear();
    for (const u64 access : accesses) {
        std::vector<Run>& runs = runs_[is_store(access)];
        const Run run{address_of(access), size_of(access)};
        require(run.size > 0);
        if (!runs.empty() && runs.back().address + runs.back().size == run.address) runs.back().size += run.size;
        else if (!runs.empty() && run.address + run.size == runs.back().address)
            runs.back() = {run.address, run.size + runs.back().size};
        else runs.push_back(run);
    }
}

// Adds the addresses of the runs to `words_`, if they are just the form's operands.
bool ObservedRecords::take_as_decoded(const Form& form) {
    if (std::ranges::any_of(form.operands, &Operand::optional)) return false;
    const size_t run_count = runs_[0].size() + runs_[1].size();
    if (form.traits & atomic_access && !form.operands.empty() && run_count > 0) {
        words_.insert(words_.end(), form.words, runs_[runs_[0].empty()].front().address);
        return true;
    }
    if (run_count != form.operands.size()) return false;
    auto run_of = [&](size_t i) { return i < runs_[0].size() ? runs_[0][i] : runs_[1][i - runs_[0].size()]; };
    for (size_t i = 0; i < run_count; i++)
        if (form.operands[i].store != (i >= runs_[0].size()) || form.operands[i].size != run_of(i).size) return false;
    for (size_t i = 0; i < run_count; i++) words_.push_back(run_of(i).address);
    return true;
}

void ObservedRecords::execute_part(const Block& block, unsigned begin, unsigned end, bool taken, Repeats& repeats) {
    if (begin == end) return;
    const Block& part = slice(block, begin, end);
    require(part.words == words_.size());
    repeats.close(pipeline_);
    pipeline_.execute(part, words_.data(), taken);
    words_.clear();
}

void ObservedRecords::execute_variant(const Block& instruction, bool taken) {
    const Form& decoded = *instruction.forms[0];
    if (has_fixed_accesses(decoded)) disagreements_.insert(&instruction);
    const Lanes loads = take_lanes(false, decoded), stores = take_lanes(true, decoded);
    const Block*& variant = variants_[{instruction.id, loads.count, loads.size, stores.count, stores.size}];
    if (!variant) {
        Form form = decoded;
        form.operands.clear();
        form.words = 0;
        for (u32 i = 0; i < loads.count; i++) form.operands.push_back({loads.size, form.words++, false, true});
        for (u32 i = 0; i < stores.count; i++) form.operands.push_back({stores.size, form.words++, true, true});
        const Form* const interned = pipeline_.code().intern(std::move(form));
        variant = &pipeline_.code().intern(instruction.address, instruction.file, instruction.offset, {&interned, 1});
        pipeline_.code_changed();
    }
    pipeline_.execute(*variant, words_.data(), taken);
    words_.clear();
}

// Cuts the runs of one direction into equal pieces, and adds their addresses to `words_`. With pieces of any size, an
// instruction would have a variant for every pattern of its mask.
ObservedRecords::Lanes ObservedRecords::take_lanes(bool store, const Form& form) {
    const std::vector<Run>& runs = runs_[store];
    if (runs.empty()) {
        if (!std::ranges::count(form.operands, store, &Operand::store)) return {0, 0};
        words_.push_back(Pipeline::inactive);
        return {1, 1};
    }
    u64 size = 0, total = 0;
    for (const Run& run : runs) {
        size = std::gcd(size, run.size);
        total += run.size;
    }
    if (total / size > most_lanes) size = std::bit_ceil(total / most_lanes + 1);  // the pieces then reach too far
    u32 count = 0;
    for (const Run& run : runs)
        for (u64 offset = 0; offset < run.size && count < most_lanes; offset += size, count++)
            words_.push_back(run.address + offset);
    return {count, u32(size)};
}

// One execution of a repeating instruction has any number of its iterations.
void ObservedRecords::iterate(const Block& instruction, Repeats& repeats) {
    const std::vector<Operand>& operands = instruction.forms[0]->operands;
    require(operands.size() <= Repeats::max_words);
    std::vector<u64> elements[Repeats::max_words];  // by operand
    for (const bool store : {false, true}) {
        const size_t first = std::ranges::find(operands, store, &Operand::store) - operands.begin();
        const size_t count = std::ranges::count(operands, store, &Operand::store);
        size_t turn = 0;  // the operands of one direction take turns
        for (const Run& run : count ? std::span<const Run>(runs_[store]) : std::span<const Run>())
            for (u64 offset = 0; offset < run.size; offset += operands[first].size)
                elements[first + turn++ % count].push_back(run.address + offset);
    }
    size_t iterations = elements[0].size();
    for (size_t i = 0; i < operands.size(); i++) iterations = std::min(iterations, elements[i].size());
    u64 words[Repeats::max_words] = {Pipeline::inactive, Pipeline::inactive};
    if (!iterations) repeats.iterate(instruction, words);
    for (size_t iteration = 0; iteration < iterations; iteration++) {
        for (size_t i = 0; i < operands.size(); i++) words[i] = elements[i][iteration];
        repeats.iterate(instruction, words);
    }
}

const Block& ObservedRecords::slice(const Block& block, unsigned begin, unsigned end) {
    const Block& part = pipeline_.code().slice(block, begin, end);
    pipeline_.code_changed();
    return part;
}

}  // namespace mica
