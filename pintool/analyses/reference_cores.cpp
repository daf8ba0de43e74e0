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

using GroupTimes = ReferenceCores::GroupTimes;
using Times = ReferenceCores::Times;

inline GroupTimes latest(GroupTimes a, GroupTimes b) { return a > b ? a : b; }
inline Times latest(const Times& a, const Times& b) {
    return {latest(a.fully_associative, b.fully_associative), latest(a.wide, b.wide)};
}
inline Times operator+(const Times& a, const Times& b) {
    return {a.fully_associative + b.fully_associative, a.wide + b.wide};
}
inline Times operator-(const Times& a, const Times& b) {
    return {a.fully_associative - b.fully_associative, a.wide - b.wide};
}
inline Times operator&(const Times& a, const Times& b) {
    return {a.fully_associative & b.fully_associative, a.wide & b.wide};
}
inline Times everywhere(int time) { return {GroupTimes{} + time, GroupTimes{} + time}; }

// Values that are not constant come from tables, as the compiler would put them into one lane after the other.
const Times all_if[] = {everywhere(0), everywhere(-1)};
const auto time_of_cycles = [] {
    std::array<Times, std::ranges::max(kind_latencies) + 1> times;
    for (int cycles = 0; Times& time : times) time = everywhere(cycles++ * ReferenceCores::cycle);
    return times;
}();
static_assert(std::max({slow_latency, std::ranges::max(code_delay)}) <= std::ranges::max(kind_latencies));

template <class Property>
Times of_each_design(Property property) {
    Times lanes;
    for (unsigned core = 0; core < CoreGroup::size; core++) {
        lanes.fully_associative[core] = property(fully_associative_cores.designs[core]);
        lanes.wide[core] = property(wide_cores.designs[core]);
    }
    return lanes;
}

// A lane of a vector that selects with `&`.
constexpr int mask_if(bool condition) { return -int{condition}; }

// Branches on the kind would often be mispredicted.
inline int latency_of(const Form& form, bool accesses_memory) {
    const bool is_free = bool(form.traits & register_move) | ((form.kind == kind_named("move")) & accesses_memory);
    const int latency = kind_latencies[form.kind] & ~mask_if(is_free);
    if (form.traits & (float_divide | atomic_access)) return slow_latency;
    return choose(form.traits & vector_float, float_latency, latency);
}

}  // namespace

ReferenceCores::ReferenceCores()
    : front_end_(of_each_design([](auto& design) { return mask_if(design.mispredicts); })),
      ordered_(of_each_design([](auto& design) { return mask_if(design.loads_wait_for_store_addresses); })),
      is_small_(of_each_design([](auto& design) { return mask_if(design.window == 64); })),
      is_large_(of_each_design([](auto& design) { return mask_if(design.window == 512); })),
      slot_(of_each_design([](auto& design) { return cycle / design.width; })) {}

ReferenceCores::Memory::Memory(const CoreGroup& group) : is_detailed(group.has_detailed_memory) {
    for (unsigned core = 0; core < CoreGroup::size; core++) {
        const CoreDesign& design = group.designs[core];
        prefetches_strides[core] = mask_if(design.prefetches_strides);
        if (!design.second_level) continue;
        page_latency[core] = cycle * page_walk_latency;
        fill_time[core] = cycle * fill_cycles;
        for (int level = 1; level < int(DataLevels::count); level++)
            latency[level][core] = cycle * (miss_latency(design, level) - first_level_latency);
    }
}

// Returns how much longer an access takes than a hit. Its start is put off until a miss can be issued.
inline GroupTimes ReferenceCores::Memory::delay_of(const AccessFate& fate, GroupTimes dispatch, GroupTimes& start) {
    const unsigned level = is_detailed ? fate.detailed_level() : fate.level;
    if (!level) return GroupTimes{};
    GroupTimes delay = latency[level];
    const GroupTimes issue = latest(free_at, dispatch);
    start = latest(start, issue);
    if (is_detailed && fate.pattern == MissPattern::stream) {  // only bandwidth limits it
        free_at = issue + delay / streamed_in_flight + fill_time;
        return GroupTimes{};
    }
    free_at = issue + delay / misses_in_flight;
    if (fate.pattern == MissPattern::strided) delay = prefetches_strides ? delay / prefetch_gain : delay;
    else if (fate.pattern != MissPattern::scattered) delay /= prefetch_gain;
    if (is_detailed ? fate.walks : fate.far_page) delay += page_latency;
    return delay;
}

void ReferenceCores::run(std::span<const Block* const> blocks, const BlockFate* block_fates, u32 first_instruction,
                         std::span<const Access> accesses, const AccessFate* access_fates) {
    block_times_.ensure(blocks.size());
    with_best_instructions([&] {
        // In a large program, they have left the caches since the last sample.
        for (const Block* block : blocks) {
            __builtin_prefetch(block->steps);
            __builtin_prefetch(block->forms);
        }
        for (const Block* block : blocks)
            for (const Form* form : block->instructions()) {
                __builtin_prefetch(&form->traits);
                __builtin_prefetch(&form->address_reads);
            }

        const Times start = retire_;
        u32 instruction = first_instruction;
        size_t next = std::ranges::lower_bound(accesses, instruction, {}, &Access::instruction) - accesses.begin();
        for (size_t i = 0; i < blocks.size(); i++) {
            const GroupTimes before = retire_.wide;
            enter(block_fates[i]);
            for (const Step* step = blocks[i]->steps; const Form* form : blocks[i]->instructions()) {
                const size_t first = next;
                while (next < accesses.size() && accesses[next].instruction == instruction) next++;
                execute(*form, *step++, accesses.subspan(first, next - first), access_fates + first);
                instruction++;
            }
            block_times_[i] = retire_.wide - before;
        }
        const Times elapsed = retire_ - start;
        int last = 0;
        for (unsigned core = 0; core < CoreGroup::size; core++) {
            elapsed_[0][core] += elapsed.fully_associative[core];
            elapsed_[1][core] += elapsed.wide[core];
            last = std::max({last, retire_.fully_associative[core], retire_.wide[core]});
        }
        if (last > latest_time) restart_clocks();
    });
}

inline void ReferenceCores::enter(BlockFate fate) {
    // A taken branch ends a fetch group, which wastes half of it on average.
    const Times for_code = time_of_cycles[code_delay[fate.code_level]] & front_end_;
    dispatch_ = dispatch_ + (everywhere(cycle / 2) & all_if[fate.jumped]) + for_code;
    if (fate.mispredicted)
        dispatch_ = latest(dispatch_, (last_done_ + everywhere(misprediction_penalty * cycle)) & front_end_);
}

// A unit limits throughput only: it is taken in program order, whether or not the inputs are ready.
inline Times ReferenceCores::occupy(Unit unit, const Times& duration) {
    const Times start = latest(unit_free_[unit], dispatch_);
    unit_free_[unit] = start + duration;
    return start;
}

inline void ReferenceCores::execute(const Form& form, const Step& step, std::span<const Access> accesses,
                                    const AccessFate* fates) {
    // Instructions retire in order, so the smallest window that a core has gives the latest of these.
    auto retired = [&](unsigned window) -> const Times& { return retired_[(position_ - window) % history]; };
    const Times room = latest(latest(retired(64) & is_small_, retired(256) - (retired(256) & is_large_)), retired(512));
    // A conditional branch is fused with the comparison before it.
    dispatch_ = latest(dispatch_ + (slot_ & all_if[!(form.traits & conditional)]), room);

    auto in_step = [&](u8 scaled_id) -> Times& { return registers_[scaled_id / Step::id_scale]; };
    Times address_ready = dispatch_;
    for (unsigned i : {0, 1}) {
        const unsigned id = choose<unsigned>(i < form.address_reads, step.reads[i] / Step::id_scale, never_written);
        address_ready = latest(address_ready, registers_[id]);
    }
    for (unsigned i = 2; i < form.address_reads; i++) address_ready = latest(address_ready, registers_[form.reads[i]]);
    Times ready = address_ready;
    for (const u8 id : step.reads) ready = latest(ready, in_step(id));
    if (step.overflows)
        for (const u8 id : form.reads) ready = latest(ready, registers_[id]);

    Store* written = nullptr;
    for (size_t i = 0; i < std::min<size_t>(accesses.size(), most_timed_accesses); i++) {
        const u64 word = accesses[i].address / 8;
        Store& recent = stores_[word % recent_stores];
        Times start = address_ready, delay{};
        if (fates[i].level | fates[i].missed_caches) {
            delay.fully_associative =
                fully_associative_memory_.delay_of(fates[i], dispatch_.fully_associative, start.fully_associative);
            delay.wide = wide_memory_.delay_of(fates[i], dispatch_.wide, start.wide);
        }
        if (accesses[i].store()) {
            ready = latest(ready, latest(start, occupy(store_unit, slot_ + slot_ + slot_)));
            store_addresses_ = latest(store_addresses_, (address_ready + everywhere(cycle)) & ordered_);
            recent.word = word;
            written = &recent;
        } else {
            start = latest(latest(start, store_addresses_), occupy(load_unit, slot_ + slot_));
            ready = latest(ready, start + delay + everywhere(first_level_latency * cycle));
            const Times forwarded = recent.done + everywhere(forwarding_latency * cycle);
            ready = latest(ready, forwarded & all_if[recent.word == word]);
        }
    }

    const int latency = latency_of(form, !accesses.empty());
    if (latency > 1 || form.kind == kind_named("multiply")) {
        if (latency > float_latency) ready = latest(ready, occupy(divider, everywhere(latency * cycle / 3)));
        else if (form.kind == kind_named("multiply")) ready = latest(ready, occupy(multiplier, everywhere(cycle)));
        else if (latency == float_latency) ready = latest(ready, occupy(float_unit, everywhere(cycle / 2)));
    }

    const Times done = last_done_ = ready + time_of_cycles[latency];
    for (const u8 id : step.writes) in_step(id) = done;
    if (step.overflows)
        for (const u8 id : form.writes) registers_[id] = done;
    if (form.writes_back) in_step(step.written_back) = address_ready + everywhere(cycle);
    if (written) written->done = done;
    retired_[position_++ % history] = retire_ = latest(retire_, done);
}

void ReferenceCores::restart_clocks() {
    const Times origin = retired_[position_ % history];
    auto restart = [&](Times& time) { time = latest(time - origin, everywhere(-memory_latency * cycle)); };
    for (Times* time : {&dispatch_, &last_done_, &retire_, &store_addresses_}) restart(*time);
    for (std::span<Times> times : {std::span<Times>(registers_), {unit_free_}, {retired_}})
        std::ranges::for_each(times, restart);
    for (Store& store : stores_) restart(store.done);
    Times misses_free{fully_associative_memory_.free_at, wide_memory_.free_at};
    restart(misses_free);
    fully_associative_memory_.free_at = misses_free.fully_associative;
    wide_memory_.free_at = misses_free.wide;
}

void ReferenceCores::end_interval(Counts& counts) {
    for (unsigned wide : {0, 1})
        for (unsigned core = 0; const CoreDesign& design : (wide ? wide_cores : fully_associative_cores).designs) {
            u64& elapsed = elapsed_[wide][core++];
            counts.put(elapsed / cycle, "sampled_cycles_", design.name);
            elapsed %= cycle;
        }
}

}  // namespace mica
