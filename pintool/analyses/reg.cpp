// Register traffic: inputs per instruction, reads per value, and the distance from a write to its reads.
//
// What happens inside a block is worked out once. Only its reads of older values and its last writes
// are replayed, for a bank of 16 registers at a time, with a byte for each.
#include "../core/analysis.h"
#include "hot_loops.h"

namespace mica {
namespace {

constexpr unsigned bank_size = 16;
constexpr unsigned distance_bits = 7;  // distances up to 1, 2, 4, ... 64
constexpr u8 far = 65;                 // stands for every longer distance
constexpr u8 most_uses = 127;          // of one value; a block's reads can be added to this within a byte

using Bytes = SixteenBytes;
static_assert(sizeof(Bytes) == bank_size);

inline Bytes at_most(Bytes values, Bytes limit) { return values < limit ? values : limit; }
inline Bytes all(u8 value) { return Bytes{} + value; }
inline u64 sum_of(TwoSums halves) { return halves[0] + halves[1]; }

// What a block does to one bank. With more than 16 reads of it, the writes are in the last row.
struct Row {
    Bytes read_registers{}, read_positions = all(far);  // by read
    Bytes reads{};                                      // the rest are by register
    Bytes written{}, ages_at_end{}, later_reads{};
};

// The counts of one execution of a block that do not depend on what ran before it.
struct Inside {
    u16 operands, reads, retired, uses, by_log_distance[distance_bits + 1];
};

// Every block has a row for the first bank. The second holds the other half of 32 general registers, or else vector
// registers, so in some code most blocks have a row for it too. Other rows are rare.
class Summaries {
public:
    struct Summary {
        Row row;
        u32 first_extra;  // 0 until the block has been summarised
        u32 second;       // the index of the second bank's last row; 0 is an empty row
        u16 extras;
        u8 length;
        Inside inside;
    };
    struct Extra {
        Row row;
        u8 bank;
    };

    void reserve(u32 block_ids) { summaries_.ensure(block_ids); }
    const Summary& of(const Block& block) {
        if (!summaries_[block.id].first_extra) [[unlikely]]
            summarise(block);
        return summaries_[block.id];
    }
    const Row& second(const Summary& summary) const { return seconds_[summary.second]; }
    std::span<const Extra> extras(const Summary& summary) const {
        return {&extras_[summary.first_extra - 1], summary.extras};
    }

private:
    [[gnu::noinline]] void summarise(const Block& block) {
        Summary& summary = summaries_[block.id];
        Inside& inside = summary.inside;
        std::vector<Row> banks[register_count / bank_size];
        unsigned old_reads[std::size(banks)] = {};
        int writer[register_count];
        u8 uses[register_count] = {};
        std::ranges::fill(writer, -1);
        for (int position = 0; position < block.length; position++) {
            const Form& form = *block.forms[position];
            inside.operands += form.register_operands;
            for (u8 id : form.reads) {
                if (id == flags_register) continue;
                inside.reads++;
                uses[id]++;
                if (writer[id] >= 0) {
                    inside.by_log_distance[std::bit_width(unsigned(position - writer[id] - 1))]++;
                    continue;
                }
                const unsigned slot = old_reads[id / bank_size]++ % bank_size;
                std::vector<Row>& rows = banks[id / bank_size];
                if (slot == 0) rows.emplace_back();
                Row& row = rows.back();
                row.read_registers[slot] = id % bank_size;
                row.read_positions[slot] = position;
                row.reads[id % bank_size]++;
            }
            for (u8 id : form.writes) {
                if (id == flags_register) continue;
                if (writer[id] >= 0) {
                    inside.retired++;
                    inside.uses += uses[id];
                }
                writer[id] = position;
                uses[id] = 0;
            }
        }
        for (unsigned id = 0; id < register_count; id++) {
            if (writer[id] < 0) continue;
            std::vector<Row>& rows = banks[id / bank_size];
            if (rows.empty()) rows.emplace_back();
            Row& row = rows.back();
            row.written[id % bank_size] = 0xff;
            row.ages_at_end[id % bank_size] = block.length - writer[id];
            row.later_reads[id % bank_size] = uses[id];
        }

        // Extra rows are replayed first, so the first two banks' last rows are the ones to keep apart.
        summary.row = banks[0].empty() ? Row{} : banks[0].back();
        if (!banks[0].empty()) banks[0].pop_back();
        if (!banks[1].empty()) {
            summary.second = seconds_.size();
            seconds_.push_back(banks[1].back());
            banks[1].pop_back();
        }
        summary.first_extra = extras_.size();
        for (u8 bank = 0; bank < std::size(banks); bank++)
            for (size_t i = 0; i < banks[bank].size(); i++) extras_.insert(extras_.end() - 1, {banks[bank][i], bank});
        summary.extras = extras_.size() - summary.first_extra;
        summary.length = block.length;
    }

    ZeroArray<Summary> summaries_;
    std::vector<Row> seconds_{1};
    std::vector<Extra> extras_{1};  // the last one is a sentinel
};

struct Bank {
    Bytes ages = all(1);  // instructions from the last write to the next instruction, at most `far`
    Bytes uses{};
    Bytes live{};
};

// The counts of a run of rows. Distances are only collected, to be compared many at a time.
struct Replay {
    Bytes* distances;
    TwoSums retired{}, uses{};

    // `elapsed` is the length of the block if the row is its last for this bank, and otherwise 0.
    void apply(const Row& row, Bank& bank, u8 elapsed) {
        *distances++ = __builtin_shuffle(bank.ages, row.read_registers) + row.read_positions;
        const Bytes used = at_most(bank.uses + row.reads, all(most_uses));
        retired += halves_summed(at_most((bank.live | used) & row.written, all(1)));
        uses += halves_summed(used & row.written);
        bank.uses = (used & ~row.written) | row.later_reads;
        bank.live |= row.written;
        bank.ages = at_most(((bank.ages + elapsed) & ~row.written) | row.ages_at_end, all(far));
    }
};

class RegisterTraffic final : public Analysis {
public:
    explicit RegisterTraffic(const Context& context) : summaries_(context.run.get<Summaries>()) {}

    void consume(const Events& events) override {
        summaries_->reserve(events.block_ids);
        if (uses_second_often_) with_best_instructions([&] { replay_blocks<true>(events.blocks); });
        else with_best_instructions([&] { replay_blocks<false>(events.blocks); });
    }

    void end_interval(const BlockVector& blocks, Counts& counts) override {
        u64 operands = 0, reads = 0, by_log_distance[distance_bits + 1] = {};
        for (const BlockCount& count : blocks) {
            const Inside& inside = summaries_->of(*count.block).inside;
            operands += count.executions * inside.operands;
            reads += count.executions * inside.reads;
            retired_ += count.executions * inside.retired;
            uses_ += count.executions * inside.uses;
            for (unsigned i = 0; i < distance_bits; i++)
                by_log_distance[i] += count.executions * inside.by_log_distance[i];
        }
        counts.put(operands, "reg_operands");
        counts.put(reads, "reg_reads");
        counts.put(std::exchange(retired_, 0), "reg_values");
        counts.put(std::exchange(uses_, 0), "reg_uses");
        u64 nearer = 0;
        for (unsigned i = 0; i < distance_bits; i++) {
            nearer += by_log_distance[i];
            counts.put(nearer + std::exchange(within_[i], 0), "reg_dist_le_", 1u << i);
        }
    }

private:
    // The rows of one more block must fit after the first `rows_per_count`.
    static constexpr size_t rows_per_count = 128;
    static constexpr size_t most_rows = max_block_instructions * register_count / bank_size + 16;

    // An empty row costs less than a test for it, if that test is often mispredicted.
    template <bool always_second>
    void replay_blocks(std::span<const Block* const> blocks) {
        Summaries& summaries = *summaries_;
        Replay replay{distances_};
        u64 now = now_;
        size_t seconds = 0;
        age(1, now);
        Bank first = banks_[0], second = banks_[1];
        u64 second_aged_at = now;
        for (const Block* block : blocks) {
            const Summaries::Summary& summary = summaries.of(*block);
            if (summary.extras) {
                banks_[0] = first;
                banks_[1] = second;
                aged_at_[1] = second_aged_at;
                replay_extras(replay, summary, now);
                first = banks_[0];
                second = banks_[1];
                second_aged_at = aged_at_[1];
            }
            replay.apply(summary.row, first, summary.length);
            if (always_second || summary.second) {
                if (!always_second) second.ages = aged(second.ages, now - second_aged_at);
                replay.apply(summaries.second(summary), second, summary.length);
                second_aged_at = now + summary.length;
                seconds += summary.second != 0;
            }
            now += summary.length;
            if (replay.distances >= distances_ + rows_per_count) [[unlikely]]
                count_distances(replay);
        }
        count_distances(replay);
        banks_[0] = first;
        banks_[1] = second;
        aged_at_[1] = second_aged_at;
        now_ = now;
        retired_ += sum_of(replay.retired);
        uses_ += sum_of(replay.uses);
        uses_second_often_ = seconds > blocks.size() / 4;
    }

    static Bytes aged(Bytes ages, u64 elapsed) { return at_most(ages + u8(std::min<u64>(elapsed, far)), all(far)); }

    // All banks but the first age only when they are next used.
    void age(unsigned number, u64 now) {
        banks_[number].ages = aged(banks_[number].ages, now - std::exchange(aged_at_[number], now));
    }

    void replay_extras(Replay& replay, const Summaries::Summary& summary, u64 now) {
        const std::span<const Summaries::Extra> extras = summaries_->extras(summary);
        for (size_t i = 0; i < extras.size(); i++) {
            const u8 number = extras[i].bank;
            const bool last = number > 1 && (i + 1 == extras.size() || extras[i + 1].bank != number);
            const u8 elapsed = last ? summary.length : 0;
            if (number) {
                age(number, now);
                aged_at_[number] += elapsed;
            }
            replay.apply(extras[i].row, banks_[number], elapsed);
        }
    }

    // A true comparison is -1 in its byte, and a byte can count 255 of them.
    void count_distances(Replay& replay) {
        for (const Bytes* row = distances_; row < replay.distances;) {
            Bytes within[distance_bits] = {};
            for (const Bytes* end = std::min<const Bytes*>(row + 255, replay.distances); row < end; row++)
                for (unsigned i = 0; i < distance_bits; i++) within[i] -= Bytes(*row <= all(1 << i));
            for (unsigned i = 0; i < distance_bits; i++) within_[i] += sum_of(halves_summed(within[i]));
        }
        replay.distances = distances_;
    }

    std::shared_ptr<Summaries> summaries_;
    Bank banks_[register_count / bank_size];
    u64 aged_at_[register_count / bank_size] = {};
    Bytes distances_[rows_per_count + most_rows];
    u64 now_ = 0, retired_ = 0, uses_ = 0, within_[distance_bits] = {};
    bool uses_second_often_ = false;  // in the last batch
};

const Registration<RegisterTraffic> reg_registration("reg");

}  // namespace
}  // namespace mica
