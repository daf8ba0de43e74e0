#include "first_touches.h"

#include "../host/vector_code.h"

namespace mica {

Access* FirstTouches::filter(std::span<const Access> accesses, unsigned shift, Access* first_touches) {
    return with_best_instructions([=, this, groups = groups_.data()]() mutable {
        auto key_of = [](u64 block, u64 store) { return block / 64 * 2 + store; };
        auto index_of = [](u64 key) { return (key ^ key >> index_bits) % (1 << index_bits); };
        auto is_touched = [&](u64 block, u64 store) {
            const u64 key = key_of(block, store);
            const Group& group = groups[index_of(key)];
            return group.key == key && group.touched >> block % 64 & 1;
        };
        for (const Access& access : accesses) {
            const u64 first = access.address >> shift, last = access.last_byte() >> shift, store = access.store();
            if (is_touched(first, store)) [[likely]] {
                if (first == last) continue;
                if (access.size <= u64{1} << shift && is_touched(last, store)) continue;
            }
            *first_touches++ = access;
            if (last < first) continue;  // only a damaged stream wraps around
            for (const u64 block : {first, last}) {
                const u64 key = key_of(block, store);
                Group& group = groups[index_of(key)];
                if (!group.touched) in_use_.push_back(index_of(key));
                if (std::exchange(group.key, key) != key) group.touched = 0;
                group.touched |= u64{1} << block % 64;
            }
        }
        return first_touches;
    });
}

void FirstTouches::forget() {
    for (const u16 index : in_use_) groups_[index].touched = 0;
    in_use_.clear();
}

}  // namespace mica
