#include "reference_cores.h"

#include "instruction_classes.h"

namespace mica {
namespace {

// Round figures for cores of the last ten years, in cycles.
constexpr int first_level_latency = 4;
constexpr int second_level_latency = 14;
constexpr int third_level_latency = 50;
constexpr int memory_latency = 300;
constexpr int page_walk_latency = 60;
constexpr int forwarding_latency = 4;  // from a store to a load of the same word
constexpr int float_latency = 4;
constexpr int slow_latency = 14;  // of a floating-point division, or an atomic access
constexpr int misprediction_penalty = 15;
constexpr int code_delay[CodeLevels::count] = {0, 1, 4, 5, 20, 20};

constexpr int misses_in_flight = 16;
constexpr int streamed_in_flight = 32;      // a prefetcher has a queue of its own
constexpr int fill_cycles = 2;              // for a block to enter the first cache
constexpr int prefetch_gain = 8;            // a miss that a prefetcher foresees waits this many times less
constexpr size_t most_timed_accesses = 16;  // of one instruction; further ones take no time
constexpr int latest_time = 1 << 29;        // beyond this the clocks restart, long before an int overflows

constexpr auto kind_latencies = []() consteval {
    std::array<int, kind_names.size()> cycles;
    cycles.fill(1);
    for (auto [name, latency] : {std::pair{"multiply", 3},
                                 {"divide", 15},
                                 {"float", float_latency},
                                 {"string", 20},
                                 {"system", 30},
                                 {"stack", 0},
                                 {"nop", 0}})
        cycles[kind_named(name)] = latency;
    return cycles;
}
();

// The cycles of a load that misses the first cache, at this one of the DataLevels.
int miss_latency(const CoreDesign& design, int level) {
    // The kernel has just cleared or filled a block that the program touches for the first time.
    if (level < design.second_level || level == DataLevels::cold) return second_level_latency;
    return level < design.third_level ? third_level_latency : memory_latency;
}

// A lane of a vector that selects with `&`.
constexpr int mask_if(bool condition) { return condition ? -1 : 0; }

template <class Vector>
Vector latest(Vector a, Vector b) {
    return a > b ? a : b;
}

}  // namespace

ReferenceCores::ReferenceCores(const CoreGroup& group) : group_(group) {
    for (unsigned core = 0; core < count; core++) {
        const CoreDesign& design = group.designs[core];
        slot_[core] = cycle / design.width;
        front_end_[core] = mask_if(design.mispredicts);
        ordered_[core] = mask_if(design.loads_wait_for_store_addresses);
        is_small_[core] = mask_if(design.window == 64);
        is_large_[core] = mask_if(design.window == 512);
        prefetches_strides_[core] = mask_if(design.prefetches_strides);
        if (!design.second_level) continue;
        page_latency_[core] = cycle * page_walk_latency;
        fill_time_[core] = cycle * fill_cycles;
        for (int level = 1; level < int(DataLevels::count); level++)
            data_latency_[level][core] = cycle * (miss_latency(design, level) - first_level_latency);
    }
}

void ReferenceCores::run(std::span<const Block* const> blocks, const BlockFate* block_fates, u32 first_instruction,
                         std::span<const Access> accesses, const AccessFate* access_fates) {
    block_times_.ensure(blocks.size());
    with_best_instructions([&] {
        const Times start = retire_;
        u32 instruction = first_instruction;
        size_t next = std::ranges::lower_bound(accesses, instruction, {}, &Access::instruction) - accesses.begin();
        for (size_t i = 0; i < blocks.size(); i++) {
            const Times before = retire_;
            enter(block_fates[i]);
            for (const Form* form : blocks[i]->instructions()) {
                const size_t first = next;
                while (next < accesses.size() && accesses[next].instruction == instruction) next++;
                execute(*form, accesses.subspan(first, next - first), access_fates + first);
                instruction++;
            }
            block_times_[i] = retire_ - before;
        }
        for (unsigned core = 0; core < count; core++) elapsed_[core] += retire_[core] - start[core];
        if (std::ranges::max(std::bit_cast<std::array<int, count>>(retire_)) > latest_time) restart_clocks();
    });
}

inline void ReferenceCores::enter(BlockFate fate) {
    // A taken branch ends a fetch group, which wastes half of it on average.
    // It multiplies by the flag, because a branch on it would often be mispredicted.
    dispatch_ += fate.jumped * cycle / 2 + (code_delay[fate.code_level] * cycle & front_end_);
    if (fate.mispredicted) dispatch_ = latest(dispatch_, (last_done_ + misprediction_penalty * cycle) & front_end_);
}

// A unit limits throughput only: it is taken in program order, whether or not the inputs are ready.
inline ReferenceCores::Times ReferenceCores::occupy(Unit unit, Times duration) {
    const Times start = latest(unit_free_[unit], dispatch_);
    unit_free_[unit] = start + duration;
    return start;
}

// Returns how much longer an access takes than a hit. Its start is put off until a miss can be issued.
inline ReferenceCores::Times ReferenceCores::miss_delay(AccessFate fate, Times& start) {
    const bool is_detailed = group_.has_detailed_memory;
    const unsigned level = is_detailed ? fate.detailed_level : fate.level;
    if (!level) return Times{};
    Times delay = data_latency_[level];
    if (is_detailed && fate.is_stream) {  // only bandwidth limits it
        start = latest(start, occupy(miss_unit, delay / streamed_in_flight + fill_time_));
        return Times{};
    }
    start = latest(start, occupy(miss_unit, delay / misses_in_flight));
    if (fate.is_strided) delay = prefetches_strides_ ? delay / prefetch_gain : delay;
    else if (fate.prefetchable) delay /= prefetch_gain;
    if (is_detailed ? fate.walks : fate.far_page) delay += page_latency_;
    return delay;
}

inline void ReferenceCores::execute(const Form& form, std::span<const Access> accesses, const AccessFate* fates) {
    auto retired = [&](unsigned window) { return retired_[(position_ - window) % history]; };
    const Times room = is_small_ ? retired(64) : is_large_ ? retired(512) : retired(256);
    // A conditional branch is fused with the comparison before it.
    dispatch_ = latest(dispatch_ + (form.traits & conditional ? Times{} : slot_), room);

    Times address_ready = dispatch_;
    for (unsigned i = 0; i < form.address_reads; i++) address_ready = latest(address_ready, registers_[form.reads[i]]);
    Times ready = address_ready;
    for (unsigned i = form.address_reads; i < form.reads.size(); i++) ready = latest(ready, registers_[form.reads[i]]);

    Store* written = nullptr;
    for (size_t i = 0; i < std::min<size_t>(accesses.size(), most_timed_accesses); i++) {
        const u64 word = accesses[i].address / 8;
        Store& recent = stores_[word % recent_stores];
        Times start = address_ready;
        const Times delay = miss_delay(fates[i], start);
        if (accesses[i].store()) {
            ready = latest(ready, latest(start, occupy(store_unit, 3 * slot_)));
            store_addresses_ = latest(store_addresses_, (address_ready + cycle) & ordered_);
            recent.word = word;
            written = &recent;
        } else {
            start = latest(latest(start, store_addresses_), occupy(load_unit, 2 * slot_));
            ready = latest(ready, start + delay + first_level_latency * cycle);
            if (recent.word == word) ready = latest(ready, recent.done + forwarding_latency * cycle);
        }
    }

    int latency = kind_latencies[form.kind];
    if (form.traits & register_move || (form.kind == kind_named("move") && !accesses.empty())) latency = 0;
    if (form.traits & vector_float) latency = float_latency;
    if (form.traits & (float_divide | atomic_access)) latency = slow_latency;
    if (latency > float_latency) ready = latest(ready, occupy(divider, Times{} + latency * cycle / 3));
    else if (form.kind == kind_named("multiply")) ready = latest(ready, occupy(multiplier, Times{} + cycle));
    else if (latency == float_latency) ready = latest(ready, occupy(float_unit, Times{} + cycle / 2));

    last_done_ = ready + latency * cycle;
    for (u8 id : form.writes) registers_[id] = last_done_;
    if (form.writes_back) registers_[form.writes.back()] = address_ready + cycle;
    if (written) written->done = last_done_;
    retired_[position_++ % history] = retire_ = latest(retire_, last_done_);
}

void ReferenceCores::restart_clocks() {
    const Times origin = retired_[position_ % history];
    auto restart = [&](Times& time) { time = latest(time - origin, Times{} - memory_latency * cycle); };
    for (Times* time : {&dispatch_, &last_done_, &retire_, &store_addresses_}) restart(*time);
    for (std::span<Times> times : {std::span<Times>(registers_), {unit_free_}, {retired_}})
        std::ranges::for_each(times, restart);
    for (Store& store : stores_) restart(store.done);
}

void ReferenceCores::end_interval(Counts& counts) {
    for (unsigned core = 0; core < count; core++) {
        counts.put(elapsed_[core] / cycle, "sampled_cycles_", group_.designs[core].name);
        elapsed_[core] %= cycle;
    }
}

}  // namespace mica
