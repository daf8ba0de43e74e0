#include "page_table.h"

namespace mica {
namespace {

constexpr u64 huge_page_bytes = 2 << 20;
constexpr u64 fault_around_bytes = 64 << 10;  // Linux maps so much of a file at each fault of a load

// The bits of a group's bitmap for the pages from `first` up to `end`.
u64 mask_of(u64 group, u64 first, u64 end) {
    const u64 from = std::max(first, group * 64) - group * 64, to = std::min(end, group * 64 + 64) - group * 64;
    return ~u64{0} >> (64 - (to - from)) << from;
}

}  // namespace

std::vector<PageTable::Fault> PageTable::access(std::span<const Access> accesses, KernelWork& work) {
    std::vector<Fault> faults;
    for (const Access& access : accesses)
        for (u64 page = access.address >> page_shift_; page <= access.last_byte() >> page_shift_; page++)
            if (const auto fault = touch(page, access.store())) faults.push_back({access.instruction, *fault});
    for (const Fault& fault : faults) work.add(fault.event);
    return faults;
}

PageTable::Group& PageTable::group_of(u64 page) {
    Entry*& recent = recent_[page / 64 % recent_.size()];
    if (!recent || recent->first != page / 64) recent = &*groups_.try_emplace(page / 64).first;
    return recent->second;
}

// New anonymous memory is mostly written first, and files are mostly read.
void PageTable::note_present(u64 page, KernelWork& work) {
    if (group_of(page).readable >> page % 64 & 1) return;
    const Backing backing = mapping_of(page).backing;
    if (const auto fault = touch(page, backing == Backing::anonymous || backing == Backing::huge)) work.add(*fault);
}

// Returns the fault, if there is one.
std::optional<KernelEvent> PageTable::touch(u64 page, bool store) {
    const Group group = group_of(page);
    if ((store ? group.writable : group.readable) >> page % 64 & 1) return {};
    const bool was_read = group.readable >> page % 64 & 1;
    const auto [range, backing] = mapping_of(page);
    const Range huge_page = aligned_around(page, huge_page_bytes);
    Range filled{page, page + 1};
    bool writable = store;
    std::optional<KernelEvent> fault;

    if (backing == Backing::huge && !was_read && range.first <= huge_page.first && huge_page.end <= range.end) {
        fault = KernelEvent("faults_huge");
        filled = huge_page;
        writable = true;
    } else if (store && (was_read || backing == Backing::private_file)) {
        fault = KernelEvent("faults_copied");
    } else if (backing == Backing::private_file || backing == Backing::shared) {
        fault = KernelEvent("faults_file");
        const Range around = aligned_around(page, fault_around_bytes);
        if (!store) filled = {std::max(around.first, range.first), std::min(around.end, range.end)};
    } else if (store) {
        fault = KernelEvent("faults_zeroed");
    } else {
        fault = KernelEvent("faults_zero_read");
    }
    fill(filled, writable);
    if (writable) written_pages_ += filled.end - filled.first;
    return fault;
}

void PageTable::fill(Range range, bool writable) {
    for (u64 number = range.first / 64; number * 64 < range.end; number++) {
        const u64 mask = mask_of(number, range.first, range.end);
        Group& group = groups_[number];
        mapped_pages_ += std::popcount(mask & ~group.readable);
        group.readable |= mask;
        if (writable) group.writable |= mask;
    }
}

// Calls `visit(number, group, mask)` for the groups that exist, so that a vast reservation costs nothing.
template <class Visit>
void PageTable::for_each_group(Range range, Visit visit) {
    if (range.end <= range.first) return;
    for (auto at = groups_.lower_bound(range.first / 64); at != groups_.end() && at->first * 64 < range.end; ++at)
        visit(at->first, at->second, mask_of(at->first, range.first, range.end));
}

void PageTable::map(u64 start, u64 bytes, Backing backing, KernelWork& work) {
    release(start, bytes, work);
    set_backing(pages_of(start, bytes), backing);
}

void PageTable::release(u64 start, u64 bytes, KernelWork& work) {
    for_each_group(pages_of(start, bytes), [&](u64 number, Group& group, u64 mask) {
        const int released = std::popcount(group.readable & mask);
        work.add("pages_released", released);
        mapped_pages_ -= released;
        revocations_ += released;
        group.readable &= ~mask;
        group.writable &= ~mask;
    });
}

// Pages that move stay mapped.
void PageTable::move(u64 start, u64 bytes, u64 new_start, u64 new_bytes, KernelWork& work) {
    const Range from = pages_of(start, std::min(bytes, new_bytes)), to = pages_of(new_start, new_bytes);
    const Backing backing = mapping_of(from.first).backing;
    std::vector<std::pair<u64, bool>> kept;  // new pages, and whether they are writable
    if (new_start != start) {
        for_each_group(from, [&](u64 number, Group& group, u64 mask) {
            for (u64 bits = group.readable & mask; bits; bits &= bits - 1) {
                const unsigned bit = std::countr_zero(bits);
                kept.emplace_back(number * 64 + bit - from.first + to.first, group.writable >> bit & 1);
            }
        });
        KernelWork not_released;
        map(start, std::min(bytes, new_bytes), Backing::anonymous, not_released);
        release(new_start, new_bytes, work);
    }
    if (new_bytes < bytes) map(start + new_bytes, bytes - new_bytes, Backing::anonymous, work);
    set_backing(to, backing);
    for (auto [page, writable] : kept) fill({page, page + 1}, writable);
}

void PageTable::ask_for_huge_pages(u64 start, u64 bytes) {
    const Range range = pages_of(start, bytes);
    if (mapping_of(range.first).backing == Backing::anonymous) set_backing(range, Backing::huge);
}

void PageTable::set_break(u64 address, KernelWork& work) {
    const u64 first_free = pages_of(0, address).end << page_shift_;
    if (first_free < break_) release(first_free, break_ - first_free, work);
    break_ = address;
}

void PageTable::protect_for_fork(KernelWork& work) {
    for (auto& [number, group] : groups_) {
        work.add("pages_forked", std::popcount(group.readable));
        if (mapping_of(number * 64).backing != Backing::shared) group.writable = 0;
    }
    revocations_++;
}

// Linux does not copy the entries that a fault can fill from a file.
PageTable PageTable::of_child() const {
    PageTable child = *this;
    std::ranges::fill(child.recent_, nullptr);
    child.written_pages_ = 0;
    KernelWork not_counted;
    child.protect_for_fork(not_counted);
    for (const auto& [first, mapping] : mappings_)
        if (mapping.backing != Backing::huge)
            child.release(first << page_shift_, (mapping.range.end - first) << page_shift_, not_counted);
    return child;
}

// A damaged stream may give any numbers, so the end never wraps around.
PageTable::Range PageTable::pages_of(u64 start, u64 bytes) const {
    const u64 end = start + std::min(bytes, ~start);
    return {start >> page_shift_, bytes ? ((end - 1) >> page_shift_) + 1 : start >> page_shift_};
}

PageTable::Range PageTable::aligned_around(u64 page, u64 bytes) const {
    const u64 pages = std::max<u64>(bytes >> page_shift_, 1);
    return {page - page % pages, page - page % pages + pages};
}

PageTable::Mapping PageTable::mapping_of(u64 page) const {
    auto after = mappings_.upper_bound(page);
    if (after != mappings_.begin() && page < std::prev(after)->second.range.end) return std::prev(after)->second;
    return {{page, page + 1}, Backing::anonymous};
}

// Cuts the range out of the mappings that it overlaps.
void PageTable::set_backing(Range range, Backing backing) {
    if (range.end <= range.first) return;
    const Mapping at_first = mapping_of(range.first), at_last = mapping_of(range.end - 1);
    mappings_.erase(mappings_.lower_bound(range.first), mappings_.lower_bound(range.end));
    if (at_first.range.first < range.first) mappings_.at(at_first.range.first).range.end = range.first;
    if (range.end < at_last.range.end) mappings_[range.end] = {{range.end, at_last.range.end}, at_last.backing};
    if (backing != Backing::anonymous) mappings_[range.first] = {range, backing};
}

}  // namespace mica
