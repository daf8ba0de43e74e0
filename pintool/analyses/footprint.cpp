// Distinct blocks and pages of data and of code, and the data blocks that threads share.
#include "../core/analysis.h"

namespace mica {
namespace {

// Sets of blocks or pages are bitmaps of this many neighbours.
constexpr unsigned group_shift = 6;

// One thread's units in the open interval, and how many of them are new to the address space.
class DistinctUnits {
public:
    // Says whether the unit is new to the address space.
    bool touch(u64 unit, SparseTable<u64>& ever) {
        Group& group = groups_[unit >> group_shift];
        const u64 bit = u64{1} << unit % 64;
        if (group.interval != interval_) group = {interval_, 0};
        if (group.members & bit) return false;
        group.members |= bit;
        distinct_++;
        u64& known = ever[unit >> group_shift];
        const bool fresh = !(known & bit);
        fresh_ += fresh;
        known |= bit;
        return fresh;
    }

    // Yields the units that were added since the last call.
    void report(Counts& counts, const char* name) {
        counts.put(std::exchange(distinct_, 0), name);
        counts.put(std::exchange(fresh_, 0), "new_", name);
    }
    void open_interval() { interval_++; }

private:
    struct Group {
        u64 interval, members;
    };
    SparseTable<Group> groups_;
    u64 interval_ = 1, distinct_ = 0, fresh_ = 0;
};

// For each data block: whether one thread or several have touched it, and have written it.
struct Owners {
    u64 touched, touched_by_several, written, written_by_several;
};

struct AddressSpaceFootprint {
    SparseTable<Owners> data_blocks;
    SparseTable<u64> data_pages, skipped_pages, code_blocks, code_pages;
    unsigned threads = 0;
};

class Footprint final : public Analysis {
public:
    explicit Footprint(const Context& context)
        : block_shift_(context.settings.block_shift),
          page_shift_(context.settings.page_shift),
          space_(context.address_space.get<AddressSpaceFootprint>()) {
        space_->threads++;
    }

    void consume(const Events& events) override {
        for (u64 page : events.skipped_pages) space_->skipped_pages[page / 64] |= u64{1} << page % 64;
        for (const Access& access : events.first_touches)
            groups_.prefetch(access.address >> block_shift_ >> group_shift);
        for (const Access& access : events.first_touches)
            touch(access.address >> block_shift_, access.last_byte() >> block_shift_, access.store());
    }

    // Sharing is judged at the end of an interval, so it all falls to the last piece.
    void end_piece(const BlockVector& blocks, Counts& counts) override { report(blocks, Sharing{}, counts); }

    void end_interval(const BlockVector& blocks, Counts& counts) override {
        Sharing sharing;
        for (u64 key : std::exchange(groups_in_interval_, {})) {
            Group& group = groups_[key];
            if (space_->threads > 1) {
                const Owners& owners = space_->data_blocks[key];
                const u64 written_by_others = owners.written_by_several | (owners.written & ~group.written);
                sharing.shared += std::popcount(group.in_interval & owners.touched_by_several);
                sharing.write_shared += std::popcount(group.in_interval & written_by_others);
            }
            group.in_interval = 0;
        }
        report(blocks, sharing, counts);
        for (DistinctUnits* units : {&data_pages_, &code_blocks_, &code_pages_}) units->open_interval();
    }

private:
    struct Sharing {
        u64 shared = 0, write_shared = 0;
    };
    // Bitmaps of neighbouring blocks, for this thread.
    struct Group {
        u64 in_interval, touched, written;
    };
    struct Totals {
        u64 distinct = 0, fresh = 0, newly_shared = 0, newly_write_shared = 0, warm_pages = 0;
    };

    void report(const BlockVector& blocks, Sharing sharing, Counts& counts) {
        for (const BlockCount& count : blocks) {
            const u64 first = count.block->address, last = first + count.block->bytes - 1;
            for (u64 unit = first >> block_shift_; unit <= last >> block_shift_; unit++)
                code_blocks_.touch(unit, space_->code_blocks);
            for (u64 unit = first >> page_shift_; unit <= last >> page_shift_; unit++)
                code_pages_.touch(unit, space_->code_pages);
        }
        const Totals totals = std::exchange(totals_, {});
        counts.put(totals.distinct, "data_blocks");
        counts.put(totals.fresh, "new_data_blocks");
        data_pages_.report(counts, "data_pages");
        counts.put(totals.warm_pages, "warm_data_pages");
        code_blocks_.report(counts, "code_blocks");
        code_pages_.report(counts, "code_pages");
        counts.put(sharing.shared, "shared_blocks");
        counts.put(totals.newly_shared, "new_shared_blocks");
        counts.put(sharing.write_shared, "write_shared_blocks");
        counts.put(totals.newly_write_shared, "new_write_shared_blocks");
    }

    void touch(u64 first, u64 last, bool store) {
        for (u64 block = first; block <= last; block++) {
            const u64 bit = u64{1} << block % 64;
            Group& group = groups_[block >> group_shift];
            if (!(group.in_interval & bit)) {
                if (!group.in_interval) groups_in_interval_.push_back(block >> group_shift);
                // The page is known already if a neighbour in it has been touched.
                if (!group.in_interval || page_shift_ < block_shift_ + group_shift)
                    touch_page(block >> (page_shift_ - block_shift_));
                group.in_interval |= bit;
                totals_.distinct++;
            }
            if (!((store ? group.written : group.touched) & bit)) claim(group, block, store);
        }
    }

    void touch_page(u64 page) {
        if (data_pages_.touch(page, space_->data_pages) && space_->skipped_pages.size())
            totals_.warm_pages += space_->skipped_pages[page / 64] >> page % 64 & 1;
    }

    // This thread touches, or writes, the block for the first time.
    void claim(Group& group, u64 block, bool store) {
        const u64 bit = u64{1} << block % 64;
        Owners& owners = space_->data_blocks[block >> group_shift];
        const Owners before = owners;
        if (!(group.touched & bit)) {
            owners.touched_by_several |= owners.touched & bit;
            owners.touched |= bit;
            group.touched |= bit;
        }
        if (store) {
            owners.written_by_several |= owners.written & bit;
            owners.written |= bit;
            group.written |= bit;
        }
        totals_.fresh += owners.touched != before.touched;
        totals_.newly_shared += owners.touched_by_several != before.touched_by_several;
        totals_.newly_write_shared +=
            (owners.touched_by_several & owners.written) != (before.touched_by_several & before.written);
    }

    const unsigned block_shift_, page_shift_;
    std::shared_ptr<AddressSpaceFootprint> space_;
    SparseTable<Group> groups_;
    std::vector<u64> groups_in_interval_;
    Totals totals_;
    DistinctUnits data_pages_, code_blocks_, code_pages_;
};

const Registration<Footprint> memfootprint_registration("memfootprint");

}  // namespace
}  // namespace mica
