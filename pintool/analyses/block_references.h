// The blocks of memory that a batch's accesses reference. A *string*, which is an access of two blocks or more,
// references all its blocks; any other access only its first.
#pragma once

#include "../core/analysis.h"

namespace mica {

class BlockReferences {
public:
    BlockReferences(const Events& events, unsigned block_shift) : accesses_(events.accesses), shift_(block_shift) {
        auto is_string = [&](const Access& access) { return access.size >> shift_ >= 2; };
        if (std::ranges::none_of(events.first_touches, is_string)) return;
        for (u32 i = 0; i < accesses_.size(); i++)
            if (is_string(accesses_[i])) strings_.push_back(i);
    }

    // The indexes of those accesses.
    std::span<const u32> strings() const { return strings_; }
    u64 further_blocks(const Access& string) const { return (string.size >> shift_) - 1; }

    // Passes them all to a MissFilter. The tag of each miss is the index of its access.
    template <class Filter>
    void pass_to(Filter& filter) const {
        const unsigned shift = shift_;
        filter.begin(accesses_.size());
        for (size_t first = 0, next = 0; first < accesses_.size(); next++) {
            const size_t end = next < strings_.size() ? strings_[next] + 1 : accesses_.size();
            filter.filter(
                end - first, [from = &accesses_[first], shift](size_t i) { return from[i].address >> shift; },
                [first](size_t i) { return first + i; });
            first = end;
            if (next == strings_.size()) break;
            const Access& string = accesses_[end - 1];
            filter.reserve(further_blocks(string) + accesses_.size());
            filter.filter(
                further_blocks(string), [second = (string.address >> shift) + 1](size_t i) { return second + i; },
                [end](size_t) { return end - 1; });
        }
    }

private:
    std::span<const Access> accesses_;
    unsigned shift_;
    std::vector<u32> strings_;
};

}  // namespace mica
