// The counters that each branch has to itself, as a trie of its contexts with four bits of history in each level.
//
// A compiler meets over ten million contexts, and most nodes hold one or two. So a node has entries only for its
// members, in their order, and is copied to a new place whenever it gains one.
#pragma once

#include <cstring>
#include <span>
#include <stdexcept>
#include <vector>

#include "../host/vector_code.h"
#include "ppm_counters.h"

namespace mica::ppm {

class ContextTries {
public:
    // A node's or an entry's offset in bytes. Place 0 holds zeros: a node without members, and an unset counter.
    using Place = u32;

    // `first_counter` is the `start` of `Highest::learn`.
    explicit ContextTries(Counter first_counter) : first_counter_(first_counter) {}

    // Makes room for so many calls of `run`. What `find` has returned before is no longer valid.
    void reserve(size_t calls) {
        const size_t bytes = end_ + calls * levels * largest_node;
        if (bytes > ~Place{0}) throw std::length_error("the contexts of a thread's branches take over 4 GiB");
        bytes_.ensure(bytes);
        for (const auto& [node, size] : left_) free_[size].push_back(node);
        left_.clear();
    }

    // One branch's way through one trie. It starts as the root in the first place, and `find` makes it the entries.
    struct Path {
        Place places[levels];
        u32 context;
    };

    // A level at a time: each look-up waits for the one before it, but many branches can wait together.
    void find(std::span<Path> paths) const {
#pragma GCC unroll 3
        for (unsigned level = 0; level < levels; level++)
            for (Path& path : paths) {
                const Place entry = path.places[level] = entry_of(path.places[level], level, path.context);
                if (level + 1 < levels) __builtin_prefetch(&bytes_[path.places[level + 1] = child_of(entry)]);
            }
    }

    // Other branches may have run since the path was found. A node that has moved meanwhile leaves unset counters.
    Outcome run(const Path& path, Place& root, u64 taken) {
        const Highest found = counters_on(path);
        if (*found.of[0] && *found.of[1] && *found.of[2]) [[likely]]
            return found.update(taken);
        return learn(root, path.context, taken);
    }

    // Moves a trie's counters, and frees its nodes. Paths that lead into it are no longer valid.
    void move_to(DenseCounters& counters, Place node, unsigned level = 0, u32 shorter_context = 0) {
        const Node head = read<Node>(node);
        const unsigned order = level * bits_per_level;
        for (unsigned member = 0; member < fan_out; member++) {
            const u32 context = shorter_context | member << order;
            const Place entry = entry_of(node, level, context);
            if (!entry) continue;
            for (unsigned bits = 0; bits < bits_per_level; bits++)
                counters.set_first_outcome(order + bits, context, head.first_outcomes >> position_of(member, bits) & 1);
            *counters.find(context).of[level] = bytes_[entry];
            if (level + 1 < levels) move_to(counters, child_of(entry), level + 1, context);
        }
        leave(node, offset_of(head.members, fan_out, level));
    }

private:
    // Its entries follow. Each is a counter of the level's order, and above the last level also the place of a child.
    struct Node {
        u16 members;         // a bit for each value of the level's four bits of history
        u16 first_outcomes;  // of the lower orders; bit (1 << n) + h is for n of those bits, with the value h
    };
    static constexpr unsigned fan_out = 1 << bits_per_level;
    static constexpr unsigned largest_node = sizeof(Node) + fan_out * (1 + sizeof(Place));

    static constexpr unsigned entry_bytes(unsigned level) { return level + 1 < levels ? 1 + sizeof(Place) : 1; }
    static unsigned member_of(unsigned level, u64 context) { return (context >> level * bits_per_level) % fan_out; }
    // In `first_outcomes`.
    static unsigned position_of(unsigned member, unsigned bits) { return (1 << bits) + member % (1 << bits); }
    // Of the entry that a member has or would have, in its node.
    static unsigned offset_of(u32 members, unsigned member, unsigned level) {
        return sizeof(Node) + std::popcount(members & ((1u << member) - 1)) * entry_bytes(level);
    }

    template <class T>
    T read(size_t place) const {
        T value;
        std::memcpy(&value, &bytes_[place], sizeof value);
        return value;
    }
    Place child_of(size_t entry) const { return read<Place>(entry + 1); }

    // 0 if there is none.
    Place entry_of(Place node, unsigned level, u64 context) const {
        const u32 members = read<u16>(node), member = member_of(level, context);
        return (node + offset_of(members, member, level)) & -(members >> member & 1);
    }

    Highest counters_on(const Path& path) const {
        return {{&bytes_[path.places[0]], &bytes_[path.places[1]], &bytes_[path.places[2]]}};
    }

    [[gnu::noinline]] Outcome learn(Place& root, u32 context, bool taken) {
        return with_best_instructions([&] {
            bool fallback = false;
            Path path{{}, context};
            for (unsigned level = 0; level < levels; level++) {
                Place node = level ? child_of(path.places[level - 1]) : root;
                if (!entry_of(node, level, context)) {
                    node = with_member(node, level, member_of(level, context), taken, fallback);
                    if (level) std::memcpy(&bytes_[path.places[level - 1] + 1], &node, sizeof node);
                    else root = node;
                }
                path.places[level] = entry_of(node, level, context);
            }
            return counters_on(path).learn(taken, fallback, first_counter_);
        });
    }

    // Returns the node's new place. If a lower order in it knows the context, `fallback` becomes the highest's guess.
    Place with_member(Place node, unsigned level, unsigned member, bool taken, bool& fallback) {
        Node head = read<Node>(node);
        constexpr unsigned with_low_bits_of_0[bits_per_level] = {0xffff, 0x5555, 0x1111, 0x0101};
        for (unsigned bits = 0; bits < bits_per_level; bits++) {
            const unsigned low = member % (1 << bits), position = position_of(member, bits);
            if (head.members & with_low_bits_of_0[bits] << low) fallback = head.first_outcomes >> position & 1;
            else head.first_outcomes |= taken << position;
        }
        const unsigned size = offset_of(head.members, fan_out, level), gap = offset_of(head.members, member, level);
        head.members |= 1 << member;

        const Place moved = allocate(size + entry_bytes(level));
        std::memcpy(&bytes_[moved], &head, sizeof head);
        if (!node) return moved;
        std::copy(&bytes_[node + sizeof head], &bytes_[node + gap], &bytes_[moved + sizeof head]);
        std::copy(&bytes_[node + gap], &bytes_[node + size], &bytes_[moved + gap + entry_bytes(level)]);
        leave(node, size);
        return moved;
    }

    void leave(Place node, unsigned size) {
        std::fill_n(&bytes_[node], size, 0);
        left_.push_back({node, size});
    }

    // Returns zeros.
    Place allocate(unsigned size) {
        if (free_[size].empty()) return std::exchange(end_, end_ + size);
        const Place place = free_[size].back();
        free_[size].pop_back();
        return place;
    }

    const Counter first_counter_;
    ZeroArray<Counter> bytes_;
    Place end_ = largest_node;
    std::vector<std::pair<Place, unsigned>> left_;  // nodes' old places and sizes, into which `find` may have pointed
    std::vector<Place> free_[largest_node + 1];     // by size
};

}  // namespace mica::ppm
