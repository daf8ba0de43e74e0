// Counts of the whole run by the instruction that they arose at. They tell where in the code the time goes.
//
// Rows have the same counts under the same names, but by interval. A sampled run has these only for the intervals
// that were analysed in full.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "code.h"

namespace mica {

// One instruction of one block.
struct Site {
    u32 block;  // its id
    u8 index;

    static Site first_of(const Block& block) { return {block.id, 0}; }
    static Site last_of(const Block& block) { return {block.id, u8(block.length - 1)}; }
    bool operator==(const Site&) const = default;
};

// Finds the sites of a batch's instructions. It is asked for them in their order.
class SiteCursor {
public:
    explicit SiteCursor(std::span<const Block* const> blocks) : next_(blocks.data()) {}

    Site site_of(u32 instruction) {
        while (end_ <= instruction) {
            block_ = *next_++;
            end_ += block_->length;
        }
        return {block_->id, u8(instruction + block_->length - end_)};
    }

private:
    const Block* const* next_;
    const Block* block_ = nullptr;
    u32 end_ = 0;  // of `block_`, in the batch
};

// Sums by site and event. What the number of an event means is up to the table's owner.
class SiteTable {
public:
    void add(Site site, u8 event, u64 count) {
        const u64 key = u64{site.block} << 16 | site.index << 8 | event;
        u32& low = low_halves_[key];
        const u64 sum = low + count;
        low = sum;
        if (sum >> 32) [[unlikely]]
            high_halves_[key] += sum >> 32;
    }
    // Calls `visit(site, event, sum)` for each, in the order of the sites.
    void for_each(const std::function<void(Site, u8, u64)>& visit) const;

private:
    // A large program has a million sums, and few need their high half.
    SparseTable<u32> low_halves_;
    std::map<u64, u64> high_halves_;
};

// The result, as three columns. Instructions are numbered through all blocks, in the order of their ids.
class CodeCounts {
public:
    explicit CodeCounts(const CodeTable& code);

    const CodeTable& code() const { return code_; }
    // Returns the number by which `add` knows a count.
    u8 declare(const std::string& name);
    void add(Site site, u8 count, u64 value);

    std::vector<std::string> names;
    std::vector<u32> instructions;
    std::vector<u8> counts;  // indexes into `names`
    std::vector<u64> values;

private:
    const CodeTable& code_;
    std::vector<u32> first_instructions_;  // by block id
};

}  // namespace mica
