// The kernel's work by the instruction that asked for it: a system call, or an access that faults.
#pragma once

#include "code_counts.h"
#include "page_table.h"

namespace mica {

class KernelSites {
public:
    // `blocks` are those of the batch in which the faults happened.
    void add_faults(std::span<const Block* const> blocks, std::span<const PageTable::Fault> faults) {
        SiteCursor cursor(blocks);
        for (const PageTable::Fault& fault : faults) sums_.add(cursor.site_of(fault.instruction), fault.event.index, 1);
    }

    // `block` is the last that the thread has run. The call has raised its counts from `before` to `after`.
    void add_call(const Block& block, const KernelWork& before, const KernelWork& after) {
        for (u8 event = 0; event < kernel_event_names.size(); event++)
            if (const u64 count = after.counts[event] - before.counts[event])
                sums_.add(Site::last_of(block), event, count);
    }

    void report(CodeCounts& counts) const {
        std::vector<u8> numbers;
        for (const char* name : kernel_event_names) numbers.push_back(counts.declare(name));
        sums_.for_each([&](Site site, u8 event, u64 sum) { counts.add(site, numbers[event], sum); });
    }

private:
    SiteTable sums_;
};

}  // namespace mica
