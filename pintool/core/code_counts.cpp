#include "code_counts.h"

#include <cassert>

namespace mica {

void SiteTable::for_each(const std::function<void(Site, u8, u64)>& visit) const {
    std::vector<std::pair<u64, u64>> entries;
    entries.reserve(low_halves_.size());
    low_halves_.for_each([&](u64 key, u64 low) {
        entries.emplace_back(key, high_halves_.contains(key) ? high_halves_.at(key) << 32 | low : low);
    });
    std::ranges::sort(entries);
    for (const auto& [key, sum] : entries) visit({u32(key >> 16), u8(key >> 8)}, u8(key), sum);
}

CodeCounts::CodeCounts(const CodeTable& code) : code_(code) {
    u32 instructions_so_far = 0;
    for (const Block* block : code.blocks()) {
        first_instructions_.push_back(instructions_so_far);
        instructions_so_far += block->length;
    }
}

u8 CodeCounts::declare(const std::string& name) {
    if (const auto known = std::ranges::find(names, name); known != names.end()) return known - names.begin();
    assert(names.size() < 256);
    names.push_back(name);
    return names.size() - 1;
}

void CodeCounts::add(Site site, u8 count, u64 value) {
    if (!value) return;
    instructions.push_back(first_instructions_[site.block] + site.index);
    counts.push_back(count);
    values.push_back(value);
}

}  // namespace mica
