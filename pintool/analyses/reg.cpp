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
constexpr u8 most_uses = 127;          // that are counted of one value

using Bytes = SixteenBytes;
static_assert(sizeof(Bytes) == bank_size);

inline Bytes at_most(Bytes values, Bytes limit) { return values < limit ? values : limit; }
inline Bytes all(u8 value) { return Bytes{} + value; }
inline u64 sum_of(TwoSums halves) { return halves[0] + halves[1]; }

// What a block does to one bank. With more than 16 reads of it, the writes are in the last row.
struct Row {
    Bytes read_registers{}, read_positions{};  // by read
    Bytes reads{};                             // the rest are by register
    Bytes written{};
    Bytes last_reads{};  // of the value that it has at the end
    Bytes ageing{};  // what the block adds to the age; for a register that it writes, the whole age at its end
    u8 read_count = 0;
    u8 unused[bank_size - 1] = {};  // in place of padding, since rows are compared as bytes
};

// The counts of one execution of a block that do not depend on what ran before it.
struct Inside {
    u16 operands, reads, retired, uses, by_log_distance[distance_bits];
};

// Every block has a row for the first bank. The second holds the other half of 32 general registers, or else vector
// registers, so in some code most blocks have a row for it too. Other rows are rare.
class Summaries {
public:
    // What each execution needs fills two cache lines. Blocks that do the same to registers share one.
    struct alignas(64) Summary {
        Row row;
        u32 first_extra;
        u32 second;  // the index of the second bank's last row
        u16 extras;
        u8 length;
        bool is_plain;  // it has been summarised, and has no extras
    };
    static_assert(sizeof(Summary) == 128);
    struct Extra {
        Row row;
        u8 bank;
    };

    // The first rows for the second bank are for blocks that do not use it: each only ages it by its index.
    Summaries() : seconds_(max_block_instructions + 1) {
        for (u8 length = 0; Row& row : seconds_) row.ageing = all(length++);
    }

    void reserve(u32 block_ids) {
        indexes_.ensure(block_ids);
        insides_.ensure(block_ids);
    }
    // By block id: where its summary is. Until `of` is asked for it, that is the first one, which is all zero.
    const u32* indexes() const { return indexes_.data(); }
    const Summary* all_summaries() const { return summaries_.data(); }
    const Row* seconds() const { return seconds_.data(); }
    const Inside& inside(const Block& block) {
        of(block);
        return insides_[block.id];
    }
    const Summary& of(const Block& block) {
        if (!indexes_[block.id]) [[unlikely]]
            summarise(block);
        return summaries_[indexes_[block.id]];
    }
    std::span<const Extra> extras(const Summary& summary) const {
        return std::span(extras_).subspan(summary.first_extra, summary.extras);
    }

private:
    [[gnu::noinline]] void summarise(const Block& block) {
        summaries_.ensure(count_ + 1);
        Summary& summary = summaries_[count_];
        Inside& inside = insides_[block.id];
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
                    const unsigned bits = std::bit_width(unsigned(position - writer[id] - 1));
                    if (bits < distance_bits) inside.by_log_distance[bits]++;
                    continue;
                }
                const unsigned slot = old_reads[id / bank_size]++ % bank_size;
                std::vector<Row>& rows = banks[id / bank_size];
                if (slot == 0) rows.emplace_back();
                Row& row = rows.back();
                row.read_registers[slot] = id % bank_size;
                row.read_positions[slot] = position;
                row.reads[id % bank_size]++;
                row.last_reads[id % bank_size]++;
                row.read_count++;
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
        if (banks[0].empty()) banks[0].emplace_back();
        for (unsigned id = 0; id < register_count; id++)
            if (writer[id] >= 0 && banks[id / bank_size].empty()) banks[id / bank_size].emplace_back();
        for (std::vector<Row>& rows : banks)
            if (!rows.empty()) rows.back().ageing = all(block.length);
        for (unsigned id = 0; id < register_count; id++) {
            if (writer[id] < 0) continue;
            Row& row = banks[id / bank_size].back();
            row.written[id % bank_size] = 0xff;
            row.ageing[id % bank_size] = block.length - writer[id];
            row.last_reads[id % bank_size] = uses[id];
        }

        // Extra rows are replayed first, so the first two banks' last rows are the ones to keep apart.
        summary.row = banks[0].back();
        banks[0].pop_back();
        summary.second = block.length;
        if (!banks[1].empty()) {
            summary.second = seconds_.size();
            seconds_.push_back(banks[1].back());
            banks[1].pop_back();
        }
        const size_t first_extra = extras_.size();
        for (u8 bank = 0; bank < std::size(banks); bank++)
            for (const Row& row : banks[bank]) extras_.push_back({row, bank});
        summary.extras = extras_.size() - first_extra;
        summary.first_extra = summary.extras ? first_extra : 0;
        summary.length = block.length;
        summary.is_plain = !summary.extras;
        indexes_[block.id] = keep_last();
    }

    // Returns the index of the summary that has just been written, or of an earlier one that equals it.
    u32 keep_last() {
        auto bytes_of = [&](u32 index) {
            return std::string_view(reinterpret_cast<const char*>(&summaries_[index]), sizeof(Summary));
        };
        u32& known = by_hash_[std::hash<std::string_view>{}(bytes_of(count_)) >> 1];  // the key may not be ~0
        if (!known || bytes_of(known) != bytes_of(count_)) known = count_++;
        return known;
    }

    ZeroArray<Summary> summaries_{1};
    u32 count_ = 1;
    SparseTable<u32> by_hash_;
    ZeroArray<u32> indexes_;
    ZeroArray<Inside> insides_;
    std::vector<Row> seconds_;
    std::vector<Extra> extras_;
};

struct Bank {
    Bytes ages = all(1);  // instructions from the last write to the next instruction; it is exact below `far`
    Bytes uses{};
    Bytes live{};
};

// The counts of a run of rows. Distances are only collected, to be compared many at a time.
struct Replay {
    u8* distances;
    Bytes retired{};  // by register, in all banks together
    TwoSums uses{};

    void apply(const Row& row, Bank& bank) {
        const Bytes by_read = saturated_sum(__builtin_shuffle(bank.ages, row.read_registers), row.read_positions);
        std::memcpy(distances, &by_read, sizeof by_read);
        distances += row.read_count;
        const Bytes written = row.written, used = at_most(saturated_sum(bank.uses, row.reads), all(most_uses));
        retired -= written & ~Bytes((bank.live | used) == 0);
        uses += halves_summed(used & written);
        bank.uses = saturated_sum(bank.uses & ~written, row.last_reads);
        bank.live |= written;
        bank.ages = saturated_sum(bank.ages & ~written, row.ageing);
    }
};

class RegisterTraffic final : public Analysis {
public:
    explicit RegisterTraffic(const Context& context) : summaries_(context.run.get<Summaries>()) {}

    void consume(const Events& events) override {
        summaries_->reserve(events.block_ids);
        seconds_ = 0;
        with_best_instructions([&] {
            for (std::span rest = events.blocks; !rest.empty();) {
                const std::span some = rest.first(std::min(rest.size(), blocks_per_replay));
                size_t replayed = uses_second_often_ ? replay_plain<true>(some) : replay_plain<false>(some);
                if (replayed < some.size()) replay_any(*some[replayed++]);
                if (distance_count_ >= distances_per_count) count_distances();
                rest = rest.subspan(replayed);
            }
            count_distances();
        });
        uses_second_often_ = seconds_ > events.blocks.size() / 4;
    }

    void end_interval(const BlockVector& blocks, Counts& counts) override {
        u64 operands = 0, reads = 0, by_log_distance[distance_bits] = {};
        for (const BlockCount& count : blocks) {
            const Inside& inside = summaries_->inside(*count.block);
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
    static constexpr size_t blocks_per_replay = 120;  // each has up to two rows, and a byte must be able to count them
    static constexpr size_t distances_per_count = 2048;
    static constexpr size_t most_rows = max_block_instructions * register_count / bank_size + 16;  // of one block

    // Stops before a block that is not plain, and says how many came before. An empty row costs less than a test for
    // it, if that test is often mispredicted.
    template <bool always_second>
    size_t replay_plain(std::span<const Block* const> blocks) {
        const Summaries::Summary* const summaries = summaries_->all_summaries();
        const u32* const indexes = summaries_->indexes();
        const Row* const second_rows = summaries_->seconds();
        Replay replay{distances_ + distance_count_};
        u64 now = now_, second_aged_at = now;
        age(1);
        Bank first = banks_[0], second = banks_[1];
        size_t done = 0, seconds = 0;
        for (; done < blocks.size(); done++) {
            const Summaries::Summary& summary = summaries[indexes[blocks[done]->id]];
            if (!summary.is_plain) [[unlikely]]
                break;
            replay.apply(summary.row, first);
            const bool has_second = summary.second > max_block_instructions;
            if (always_second || has_second) {
                if (!always_second) second.ages = aged(second.ages, now - second_aged_at);
                replay.apply(second_rows[summary.second], second);
                second_aged_at = now + summary.length;
                seconds += has_second;
            }
            now += summary.length;
        }
        banks_[0] = first;
        banks_[1] = second;
        aged_at_[1] = second_aged_at;
        now_ = now;
        seconds_ += seconds;
        take_counts(replay);
        return done;
    }

    void replay_any(const Block& block) {
        const Summaries::Summary& summary = summaries_->of(block);
        Replay replay{distances_ + distance_count_};
        const std::span<const Summaries::Extra> extras = summaries_->extras(summary);
        age(1);
        for (size_t i = 0; i < extras.size(); i++) {
            const u8 number = extras[i].bank;
            if (number) age(number);
            replay.apply(extras[i].row, banks_[number]);
            const bool is_last = number > 1 && (i + 1 == extras.size() || extras[i + 1].bank != number);
            if (is_last) aged_at_[number] += summary.length;
        }
        replay.apply(summary.row, banks_[0]);
        replay.apply(summaries_->seconds()[summary.second], banks_[1]);
        aged_at_[1] = now_ += summary.length;
        take_counts(replay);
    }

    static Bytes aged(Bytes ages, u64 elapsed) { return saturated_sum(ages, all(std::min<u64>(elapsed, far))); }

    // All banks but the first age only when they are next used.
    void age(unsigned number) {
        banks_[number].ages = aged(banks_[number].ages, now_ - std::exchange(aged_at_[number], now_));
    }

    void take_counts(const Replay& replay) {
        distance_count_ = replay.distances - distances_;
        retired_ += sum_of(halves_summed(replay.retired));
        uses_ += sum_of(replay.uses);
    }

    // A true comparison is -1 in its byte, and a byte can count 255 of them.
    void count_distances() {
        using SignedBytes = signed char __attribute__((vector_size(bank_size)));
        const size_t count = std::exchange(distance_count_, 0);
        std::memset(distances_ + count, far, bank_size);
        for (size_t done = 0; done < count;) {
            Bytes within[distance_bits] = {};
            for (const size_t end = std::min(count, done + 255 * bank_size); done < end; done += bank_size) {
                Bytes some;
                std::memcpy(&some, distances_ + done, sizeof some);
                const SignedBytes distances = SignedBytes(at_most(some, all(far)));  // the host compares only these
                for (unsigned i = 0; i < distance_bits; i++)
                    within[i] -= Bytes(distances < SignedBytes(all((1 << i) + 1)));
            }
            for (unsigned i = 0; i < distance_bits; i++) within_[i] += sum_of(halves_summed(within[i]));
        }
    }

    std::shared_ptr<Summaries> summaries_;
    Bank banks_[register_count / bank_size];
    u64 aged_at_[register_count / bank_size] = {};
    u8 distances_[distances_per_count + (2 * blocks_per_replay + most_rows) * bank_size];
    size_t distance_count_ = 0;
    u64 now_ = 0, retired_ = 0, uses_ = 0, within_[distance_bits] = {};
    size_t seconds_ = 0;              // blocks of this batch that use the second bank
    bool uses_second_often_ = false;  // in the last batch
};

const Registration<RegisterTraffic> reg_registration("reg");

}  // namespace
}  // namespace mica
