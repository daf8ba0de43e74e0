// Follows which pages of an address space Linux has mapped, and so which accesses fault.
//
// It assumes that files are in the page cache, that nothing is swapped out, and that huge pages are given where the
// program asks for them and nowhere else. Memory that no system call has mapped counts as anonymous.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "code.h"
#include "kernel_work.h"

namespace mica {

class PageTable {
public:
    enum class Backing : u8 { anonymous, huge, private_file, shared };

    explicit PageTable(unsigned page_shift) : page_shift_(page_shift) {}
    PageTable(PageTable&&) = default;
    PageTable& operator=(PageTable&&) = default;

    struct Fault {
        u16 instruction;  // within the batch
        KernelEvent event;
    };
    // Returns the faults, besides counting them in `work`.
    std::vector<Fault> access(std::span<const Access> accesses, KernelWork& work);
    // For a page of which it is not known whether it was read or written.
    void note_present(u64 page, KernelWork& work);
    // Returns a bitmap of the 64 pages from `page` on, which is a multiple of 64.
    u64 mapped_from(u64 page) { return groups_[page / 64].readable; }
    // The pages that it has now, without most of those that are shared with a parent or could be read from a file
    // again.
    u64 pages_in_use() const { return std::min(mapped_pages_, written_pages_); }

    // It rises whenever an access that has happened may fault again.
    u64 revocations() const { return revocations_; }

    // These take ranges of bytes.
    void map(u64 start, u64 bytes, Backing backing, KernelWork& work);
    void release(u64 start, u64 bytes, KernelWork& work);
    void move(u64 start, u64 bytes, u64 new_start, u64 new_bytes, KernelWork& work);
    void ask_for_huge_pages(u64 start, u64 bytes);
    void set_break(u64 address, KernelWork& work);

    // After a fork, the first write to each private page faults, in both processes.
    void protect_for_fork(KernelWork& work);
    PageTable of_child() const;

private:
    // Bitmaps of 64 neighbouring pages.
    struct Group {
        u64 readable, writable;
    };
    struct Range {
        u64 first, end;  // pages
    };
    struct Mapping {
        Range range;
        Backing backing;
    };

    PageTable(const PageTable&) = default;  // its `recent_` still points into the original

    Group& group_of(u64 page);
    Range pages_of(u64 start, u64 bytes) const;
    Mapping mapping_of(u64 page) const;
    Range aligned_around(u64 page, u64 bytes) const;
    void set_backing(Range range, Backing backing);
    std::optional<KernelEvent> touch(u64 page, bool store);
    void fill(Range range, bool writable);
    template <class Visit>
    void for_each_group(Range range, Visit visit);

    unsigned page_shift_;
    std::map<u64, Group> groups_;      // by page / 64
    std::map<u64, Mapping> mappings_;  // by first page; they do not overlap, and none is anonymous
    u64 break_ = 0;
    u64 revocations_ = 0;
    u64 mapped_pages_ = 0;
    u64 written_pages_ = 0;  // by this process, whether or not they are still mapped
    // A direct-mapped table is far quicker than a search of `groups_`, whose entries never move or go.
    using Entry = std::pair<const u64, Group>;
    std::vector<Entry*> recent_ = std::vector<Entry*>(1 << 13);
};

}  // namespace mica
