// The cycles that an ideal machine needs, limited only by dependences and by its window.
//
// With done(i) the cycle after instruction i issues, and retired(i) the largest done up to i:
//     done(i) = 1 + max(retired(i - window), done of each producer)
// Four windows run side by side in the lanes of a vector.
#include <cstring>

#include "../core/analysis.h"
#include "hot_loops.h"
#include "memory_dependences.h"

namespace mica {
namespace {

constexpr unsigned lanes = 4;
constexpr unsigned word_shift = 3;  // by our definitions, dependences through memory go by 8-byte words

// A time for each window. Times count from a recent instruction, and each instruction adds at most one, so 16 bits do.
// Loads and stores of vectors limit the speed, so times that are needed in order are packed, and moved four at once.
using Packed = std::array<short, lanes>;
using Cycles = short __attribute__((vector_size(2 * sizeof(Packed))));  // of one instruction, in the first half
using FourCycles = short __attribute__((vector_size(4 * sizeof(Packed))));

inline Cycles later(Cycles a, Cycles b) { return a > b ? a : b; }

template <class To>
inline To load(const void* from) {
    To to;
    std::memcpy(&to, from, sizeof to);
    return to;
}

inline Cycles unpacked(Packed times) { return Cycles(TwoSums{std::bit_cast<long long>(times)}); }
inline Cycles second_half(Cycles both) { return __builtin_shuffle(both, Cycles{4, 5, 6, 7, 4, 5, 6, 7}); }
inline Cycles first_halves(Cycles a, Cycles b) { return __builtin_shuffle(a, b, Cycles{0, 1, 2, 3, 8, 9, 10, 11}); }

// When four instructions, from the `i`th on, enter each window. `floors` has the retirements a window before.
inline FourCycles entries_of_four(const Packed* const (&floors)[lanes], size_t i) {
    constexpr FourCycles lane{0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
    FourCycles entries = load<FourCycles>(floors[0] + i);
    for (short window = 1; window < short{lanes}; window++)
        entries = lane == window ? load<FourCycles>(floors[window] + i) : entries;
    return entries;
}

// The steps of a batch in one array, so that the main loop has no branch that depends on the program.
class FlatSteps {
public:
    struct Overflow {
        u32 instruction;
        const Form* form;
    };

    void fill(const Events& events) {
        steps_.ensure(events.instructions + step_padding);
        overflows_.clear();
        Step* out = steps_.data();
        auto length_of = [&](size_t i) { return size_t{events.blocks[i]->length}; };
        fetch_ahead(events.blocks.size(), length_of, [&](size_t i, size_t length) {
            const Block& block = *events.blocks[i];
            const Step* const steps = block.steps;
            size_t copied = 0;
            do std::memcpy(out + copied, steps + copied, step_padding * sizeof(Step));
            while ((copied += step_padding) < length);
            if (block.overflows) [[unlikely]]
                note_overflows(block, out - steps_.data());
            out += length;
        });
        overflows_.push_back({~u32{0}, nullptr});
    }

    const Step* steps() const { return steps_.data(); }
    const Overflow* overflows() const { return overflows_.data(); }  // ends with a sentinel

private:
    [[gnu::noinline]] void note_overflows(const Block& block, u32 first) {
        for (u32 i = 0; i < block.length; i++)
            if (block.steps[i].overflows) overflows_.push_back({first + i, block.forms[i]});
    }

    ZeroArray<Step> steps_;
    std::vector<Overflow> overflows_;
};

class WindowGroup {
public:
    // `history` is as far back as a memory dependence can point.
    WindowGroup(std::span<const unsigned> windows, unsigned history) : history_(history), used_(windows.size()) {
        for (unsigned lane = 0; lane < lanes; lane++) windows_[lane] = windows[std::min(lane, used_ - 1)];
        done_.ensure(history_ + stretch);
        retired_.ensure(history_ + stretch);
        position_ = history_;
    }

    // Code without write-backs does not pay for them.
    template <bool has_write_backs>
    void run(size_t instructions, const FlatSteps& flat, const MemoryDependences& memory) {
        const MemoryDependences::Extra* extra = memory.extras();
        const FlatSteps::Overflow* overflow = flat.overflows();
        for (size_t i = 0; i < instructions;) {
            // What a step cannot express is applied beforehand, as a value in the register that is never written.
            const bool special = i == overflow->instruction || i == extra->instruction;
            const Form* form = nullptr;
            if (i == overflow->instruction) {
                form = overflow->form;
                overflow++;
            }
            if (special) {
                Step step = flat.steps()[i];
                Cycles ready{};
                for (; extra->instruction == i; extra++) ready = later(ready, done_[position_ - extra->distance]);
                if (form)
                    for (u8 id : form->reads) ready = later(ready, registers_[id]);
                registers_[never_written] = later(ready, registers_[step.reads[3] / Step::id_scale]);
                step.reads[3] = Step::id_scale * never_written;
                run_steps<has_write_backs>(&step, memory.producers() + i, 1);
                registers_[never_written] = Cycles{};
                if (form)
                    for (u8 id : std::span(form->writes).first(form->writes.size() - form->writes_back))
                        registers_[id] = done_[position_ - 1];
                i++;
            } else {
                const size_t end = std::min({instructions, i + history_ + stretch - position_,
                                             size_t{overflow->instruction}, size_t{extra->instruction}});
                run_steps<has_write_backs>(flat.steps() + i, memory.producers() + i, end - i);
                i = end;
            }
            if (position_ == history_ + stretch) slide();
        }
    }

    // MICA's clock stops where the last instruction enters the window; ours runs until all have left.
    void end_interval(bool drain, Counts& counts) {
        for (unsigned lane = 0; lane < used_; lane++) {
            u64 clock = epoch_[lane] + retired_[position_ - (drain ? 1 : windows_[lane])][lane];
            counts.put(clock - std::exchange(reported_[lane], clock), "ilp_cycles_", windows_[lane]);
        }
    }

private:
    static constexpr size_t stretch = 4096;  // instructions between two slides; with any window, below 2^15

    static_assert(sizeof(Cycles) == 8 * MemoryDependences::producer_scale);

    // This is the hottest loop of a run. It is compiled by itself, so that all its pointers stay in registers.
    template <bool has_write_backs>
    void run_steps(const Step* steps, const u16* producers, size_t count) {
        with_best_instructions([=, this] {
            Cycles* const done = &done_[position_];
            Packed* const retired = &retired_[position_];
            const char* const oldest = reinterpret_cast<const char*>(done - history_);
            const Packed* const floors[] = {retired - windows_[0], retired - windows_[1], retired - windows_[2],
                                            retired - windows_[3]};
            Cycles latest = unpacked(retired[-1]);
            auto value = [bytes = reinterpret_cast<char*>(registers_)](size_t scaled_id) -> Cycles& {
                return *reinterpret_cast<Cycles*>(bytes + scaled_id * (sizeof(Cycles) / Step::id_scale));
            };
            // `entry` is when the instruction enters the window. Returns when it retires.
            auto run = [&](size_t i, Cycles entry) {
                const Step& step = steps[i];
                const size_t first_write = step.writes[0], second_write = step.writes[1];
                const Cycles stored = load<Cycles>(oldest + sizeof(Cycles) * i + size_t{8} * producers[i]);
                const Cycles first_read = value(step.reads[0]);
                Cycles ready = later(later(later(entry, value(step.reads[3])), stored), value(step.reads[2]));
                ready = later(ready, later(first_read, value(step.reads[1]))) + 1;
                if constexpr (has_write_backs) value(step.written_back) = later(entry, first_read) + 1;
                done[i] = value(first_write) = value(second_write) = ready;
                return latest = later(latest, ready);
            };
            // In a window below four, one of them would wait for the retirement of another.
            const size_t in_fours = std::ranges::min(windows_) < 4 ? 0 : count - count % 4;
            for (size_t i = 0; i < in_fours; i += 4) {
                const FourCycles entries = entries_of_four(floors, i);
                for (size_t pair = 0; pair < 4; pair += 2) {
                    const Cycles both = load<Cycles>(reinterpret_cast<const Packed*>(&entries) + pair);
                    const Cycles first = run(i + pair, both);
                    const Cycles retirements = first_halves(first, run(i + pair + 1, second_half(both)));
                    std::memcpy(retired + i + pair, &retirements, sizeof retirements);
                }
            }
            for (size_t i = in_fours; i < count; i++) {
                const Cycles entry{floors[0][i][0], floors[1][i][1], floors[2][i][2], floors[3][i][3]};
                const Cycles retirement = run(i, entry);
                retired[i] = load<Packed>(&retirement);
            }
        });
        position_ += count;
    }

    // Keeps the last window of history, in little enough memory to stay in cache. Times restart
    // from the oldest one that still matters, so they cannot overflow.
    void slide() {
        const size_t oldest = std::exchange(position_, history_) - history_;
        const Cycles origin = unpacked(retired_[oldest]), zero{};
        // What is long ago, and the unused halves, would run out of range in the end.
        auto restarted = [&](Cycles time) { return later(time - origin, zero) & Cycles{-1, -1, -1, -1}; };
        Cycles* const done = done_.data();
        Packed* const retired = retired_.data();
        for (size_t i = 0, count = history_; i < count; i++) {
            done[i] = restarted(done[oldest + i]);
            const Cycles retirement = restarted(unpacked(retired[oldest + i]));
            retired[i] = load<Packed>(&retirement);
        }
        for (Cycles& time : registers_) time = restarted(time);
        for (unsigned lane = 0; lane < lanes; lane++) epoch_[lane] += origin[lane];
    }

    Cycles registers_[register_count] = {};
    ZeroArray<Cycles> done_;
    ZeroArray<Packed> retired_;
    size_t position_, history_;
    unsigned used_, windows_[lanes];
    u64 epoch_[lanes] = {}, reported_[lanes] = {};
};

class Parallelism final : public Analysis {
public:
    explicit Parallelism(const Context& context)
        : drain_(!context.settings.mica_definitions),
          memory_(context.settings.mica_definitions ? context.settings.block_shift : word_shift,
                  std::ranges::max(context.settings.ilp_windows)) {
        const std::span<const unsigned> windows = context.settings.ilp_windows;
        for (size_t first = 0; first < windows.size(); first += lanes) {
            const size_t count = std::min<size_t>(lanes, windows.size() - first);
            groups_.emplace_back(windows.subspan(first, count), std::ranges::max(windows));
        }
    }

    void consume(const Events& events) override {
        memory_.resolve(events.accesses, events.instructions);
        with_best_instructions([&] { flat_.fill(events); });
        for (WindowGroup& group : groups_) {
            if (events.has_write_backs) group.run<true>(events.instructions, flat_, memory_);
            else group.run<false>(events.instructions, flat_, memory_);
        }
    }

    void end_interval(const BlockVector&, Counts& counts) override {
        for (WindowGroup& group : groups_) group.end_interval(drain_, counts);
    }

private:
    bool drain_;
    MemoryDependences memory_;
    FlatSteps flat_;
    std::vector<WindowGroup> groups_;
};

const Registration<Parallelism> ilp_registration("ilp");

}  // namespace
}  // namespace mica
