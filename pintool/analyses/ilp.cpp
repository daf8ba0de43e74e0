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
using Times = int __attribute__((vector_size(4 * lanes)));

inline Times later(Times a, Times b) { return a > b ? a : b; }

// `a`, with one lane from `b`. As floats, this is a single instruction that can read memory.
template <int lane>
inline Times blend(Times a, Times b) {
    using Floats = float __attribute__((vector_size(sizeof(Times))));
    constexpr Times order{0, lane == 1 ? 5 : 1, lane == 2 ? 6 : 2, lane == 3 ? 7 : 3};
    return Times(__builtin_shuffle(Floats(a), Floats(b), order));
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
            std::memcpy(out, block.steps, step_padding * sizeof(Step));
            if (length > step_padding) std::memcpy(out, block.steps, length * sizeof(Step));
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
                Times ready{};
                for (; extra->instruction == i; extra++) ready = later(ready, done_[position_ - extra->distance]);
                if (form)
                    for (u8 id : form->reads) ready = later(ready, registers_[id]);
                registers_[never_written] = later(ready, registers_[step.reads[3] / Step::id_scale]);
                step.reads[3] = Step::id_scale * never_written;
                run_steps<has_write_backs>(&step, memory.distances() + i, 1);
                registers_[never_written] = Times{};
                if (form)
                    for (u8 id : std::span(form->writes).first(form->writes.size() - form->writes_back))
                        registers_[id] = done_[position_ - 1];
                i++;
            } else {
                const size_t end = std::min({instructions, i + history_ + stretch - position_,
                                             size_t{overflow->instruction}, size_t{extra->instruction}});
                run_steps<has_write_backs>(flat.steps() + i, memory.distances() + i, end - i);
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
    static constexpr size_t stretch = 2048;  // instructions between two slides

    template <bool has_write_backs>
    void run_steps(const Step* steps, const u16* distances, size_t count) {
        Times *done = &done_[position_], *retired = &retired_[position_];
        const Times *floor0 = retired - windows_[0], *floor1 = retired - windows_[1];
        const Times *floor2 = retired - windows_[2], *floor3 = retired - windows_[3];
        Times latest = retired[-1];
        auto value = [bytes = reinterpret_cast<char*>(registers_)](size_t scaled_id) -> Times& {
            return *reinterpret_cast<Times*>(bytes + scaled_id * (sizeof(Times) / Step::id_scale));
        };
        auto writes_of = [&](size_t i) { return u32{std::bit_cast<u16>(steps[i].writes)}; };
        fetch_ahead(count, writes_of, [&](size_t i, u32 writes) {
            const Step& step = steps[i];
            Times ready = blend<1>(floor0[i], floor1[i]);
            ready = blend<3>(blend<2>(ready, floor2[i]), floor3[i]);
            const Times entry = ready, first_read = value(step.reads[0]);
            ready = later(later(ready, value(step.reads[3])), done[i - distances[i]]);
            ready = later(later(ready, value(step.reads[2])), later(value(step.reads[1]), first_read)) + 1;
            if constexpr (has_write_backs) value(step.written_back) = later(entry, first_read) + 1;
            done[i] = value(writes % 256) = value(writes / 256) = ready;
            retired[i] = latest = later(latest, ready);
        });
        position_ += count;
    }

    // Keeps the last window of history, in little enough memory to stay in cache. Times restart
    // from the oldest one that still matters, so they cannot overflow.
    void slide() {
        const size_t oldest = std::exchange(position_, history_) - history_;
        const Times origin = retired_[oldest], zero{};
        for (Times* times : {done_.data(), retired_.data()})
            for (size_t i = 0, count = history_; i < count; i++) times[i] = times[oldest + i] - origin;
        for (Times& time : registers_) time = later(time - origin, zero);
        for (unsigned lane = 0; lane < lanes; lane++) epoch_[lane] += origin[lane];
    }

    Times registers_[register_count] = {};
    ZeroArray<Times> done_, retired_;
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
        with_best_instructions([&] { memory_.resolve(events.accesses, events.instructions); });
        with_best_instructions([&] { flat_.fill(events); });
        for (WindowGroup& group : groups_) {
            if (events.has_write_backs)
                with_best_instructions([&] { group.run<true>(events.instructions, flat_, memory_); });
            else with_best_instructions([&] { group.run<false>(events.instructions, flat_, memory_); });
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
