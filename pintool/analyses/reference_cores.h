// The cycles that fixed, idealised cores need for samples of the instruction stream.
//
// Unlike counts of misses, these say how far the misses overlap with each other and with useful work.
// None of them is a real product: a model learns how a real machine relates to them.
#pragma once

#include "../core/analysis.h"
#include "misses.h"

namespace mica {

struct CoreDesign {
    const char* name;
    int width, window;
    bool mispredicts;               // and waits for code
    int second_level, third_level;  // the first data levels that miss those caches; 0 for perfect memory
    bool loads_wait_for_store_addresses = false;
    bool prefetches_strides = true;  // besides streams of neighbouring blocks
};

// Cores that are simulated together, one in each lane of a vector.
struct CoreGroup {
    static constexpr unsigned size = 8;
    // Its caches have sets, and its prefetcher runs ahead of streams. Otherwise the reuse distance alone tells what
    // misses, and every miss waits.
    bool has_detailed_memory;
    CoreDesign designs[size];
};

// clang-format off
inline constexpr CoreGroup fully_associative_cores{false, {
    // name, width, window, mispredicts, second level, third level, loads wait
    {"ideal", 4, 256, false, 0, 0, false},
    {"branches", 4, 256, true, 0, 0, false},
    {"memory", 4, 256, false, 3, 5, false},
    {"medium", 4, 256, true, 3, 5, false},
    {"large", 6, 512, true, 4, 6, false},
    {"small", 2, 64, true, 3, 4, false},
    {"medium_ordered", 4, 256, true, 3, 5, true},
    {"large_ordered", 6, 256, true, 3, 6, true},
}};
inline constexpr CoreGroup wide_cores{true, {
    // name, width, window, mispredicts, second level, third level, loads wait, prefetches strides
    {"wide_ideal", 6, 256, false, 0, 0},
    {"wide_branches", 6, 256, true, 0, 0},
    {"wide_memory", 6, 256, false, 3, 5},
    {"wide", 6, 256, true, 3, 5},
    {"wide_streams", 6, 256, true, 3, 5, false, false},
    {"wide_large", 6, 512, true, 4, 6},
    {"wide_small_cache", 6, 256, true, 3, 4},
    {"wide_small_window", 6, 64, true, 3, 5},
}};
// clang-format on

// What the caches and predictors made of one access, and of the jump to one block.
struct AccessFate {
    u8 level;  // of its reuse distance
    MissPattern pattern;
    bool is_new;       // to the stack of reuse distances, whatever has been guessed for it
    u8 missed_caches;  // of those with sets
    u8 page_level;     // of its page's reuse distance; 0 if the page is new
    bool far_page;
    bool walks;  // it misses the TLB

    // For cores with detailed memory.
    unsigned detailed_level() const {
        constexpr unsigned levels_in_a_page = 2;  // 128 pages, the first of their levels, have the third's blocks
        // The kernel cleared a new block when it mapped the page. That may be long ago.
        const unsigned by_distance = level == DataLevels::cold && page_level ? page_level + levels_in_a_page : level;
        return is_new ? by_distance : std::max<unsigned>(by_distance, missed_caches);
    }
};
struct BlockFate {
    u8 jumped : 1, mispredicted : 1, code_level : 6;
};

// Both groups run in one pass, since finding out what an instruction does takes longer than timing it.
class ReferenceCores {
public:
    static constexpr int cycle = 12;  // so that a slot is a whole number at every width
    // Of each core of a group, in twelfths of a cycle.
    using GroupTimes = int __attribute__((vector_size(4 * CoreGroup::size)));
    struct Times {
        GroupTimes fully_associative, wide;

        // The compiler would copy the whole in short pieces, and a load cannot take its data from several stores.
        Times& operator=(const Times& other) {
            fully_associative = other.fully_associative;
            wide = other.wide;
            return *this;
        }
        Times() = default;
        Times(GroupTimes fully_associative, GroupTimes wide) : fully_associative(fully_associative), wide(wide) {}
        Times(const Times& other) : Times(other.fully_associative, other.wide) {}
    };

    ReferenceCores();
    // Runs some blocks of a batch, given all its accesses. State carries over, as if samples were adjacent.
    void run(std::span<const Block* const> blocks, const BlockFate* block_fates, u32 first_instruction,
             std::span<const Access> accesses, const AccessFate* access_fates);
    // For each block of the last `run`: the time from the retirement of the block before it to its own.
    const GroupTimes& wide_time_of(size_t block) const { return block_times_[block]; }
    void end_interval(Counts& counts);

private:
    enum Unit { load_unit, store_unit, multiplier, divider, float_unit, units };
    struct Store {
        Times done;
        u64 word;
    };
    // One group's caches and memory.
    struct Memory {
        explicit Memory(const CoreGroup& group);
        GroupTimes delay_of(const AccessFate& fate, GroupTimes dispatch, GroupTimes& start);

        bool is_detailed;
        GroupTimes prefetches_strides{}, latency[DataLevels::count]{}, page_latency{}, fill_time{};
        GroupTimes free_at{};  // for the next miss
    };
    static constexpr unsigned history = 512;        // instructions: the largest window
    static constexpr unsigned recent_stores = 256;  // entries of a direct-mapped table, by word

    void enter(BlockFate fate);
    void execute(const Form& form, const Step& step, std::span<const Access> accesses, const AccessFate* fates);
    Times occupy(Unit unit, const Times& duration);
    void restart_clocks();

    const Times front_end_, ordered_, is_small_, is_large_;  // masks
    const Times slot_;
    Memory fully_associative_memory_{fully_associative_cores}, wide_memory_{wide_cores};

    Times dispatch_{}, last_done_{}, retire_{}, store_addresses_{};
    Times registers_[register_count]{}, unit_free_[units]{}, retired_[history]{};
    Store stores_[recent_stores]{};
    ZeroArray<GroupTimes> block_times_;
    u64 position_ = 0, elapsed_[2][CoreGroup::size]{};  // in the order of Times
};

}  // namespace mica
