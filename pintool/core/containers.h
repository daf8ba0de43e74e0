// Containers for state that is looked up once per event.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

namespace mica {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

// A wrong name does not compile.
template <size_t count>
consteval u8 index_of_name(const std::array<const char*, count>& names, std::string_view name) {
    for (u8 index = 0; index < count; index++)
        if (names[index] == name) return index;
    throw "there is no such name";
}

// An array of zero bytes that grows without copying. Pages that are never written cost nothing.
template <class T>
class ZeroArray {
public:
    ZeroArray() = default;
    explicit ZeroArray(size_t size) { ensure(size); }
    ZeroArray(ZeroArray&& other) noexcept { *this = std::move(other); }
    ZeroArray& operator=(ZeroArray&& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        return *this;
    }
    ~ZeroArray() {
        if (data_) munmap(data_, size_ * sizeof(T));
    }

    T& operator[](size_t index) const { return data_[index]; }
    T* data() const { return data_; }
    void ensure(size_t size) {
        if (size > size_) [[unlikely]]
            grow(size);
    }

private:
    [[gnu::noinline]] void grow(size_t wanted) {
        constexpr size_t page_bytes = 4096;
        constexpr size_t huge_pages_from = 4 << 20;  // bytes: two huge pages
        size_t size = std::bit_ceil(std::max(wanted, page_bytes / sizeof(T) + 1));
        size_t bytes = size * sizeof(T);
#ifdef __SANITIZE_THREAD__
        void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (data_ && memory != MAP_FAILED) {  // ThreadSanitizer does not follow mremap
            __builtin_memcpy(memory, data_, size_ * sizeof(T));
            munmap(data_, size_ * sizeof(T));
        }
#else
        void* memory = data_ ? mremap(data_, size_ * sizeof(T), bytes, MREMAP_MAYMOVE)
                             : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#endif
        if (memory == MAP_FAILED) throw std::bad_alloc();
        if (bytes >= huge_pages_from) madvise(memory, bytes, MADV_HUGEPAGE);
        data_ = static_cast<T*>(memory);
        size_ = size;
    }

    T* data_ = nullptr;
    size_t size_ = 0;
};

// Arrays of zero bytes that never move, and are freed together. `padding` more items may be read after any of them.
template <class T, size_t padding = 0>
class Arena {
public:
    T* allocate(size_t count) {
        if (pieces_.empty() || used_ + count > capacity_) {
            capacity_ = std::max(count, piece_bytes / sizeof(T) - padding);
            pieces_.emplace_back(capacity_ + padding);
            used_ = 0;
        }
        return pieces_.back().data() + std::exchange(used_, used_ + count);
    }

private:
    static constexpr size_t piece_bytes = 1 << 20;

    std::vector<ZeroArray<T>> pieces_;
    size_t capacity_ = 0, used_ = 0;  // of the last piece
};

// 2^64 over the golden ratio: neighbouring keys get top bits that are far apart.
inline constexpr u64 hash_multiplier = 0x9e3779b97f4a7c15;
// Another odd number with mixed bits, for a hash that must not follow the first.
inline constexpr u64 second_hash_multiplier = 0xc2b2ae3d27d4eb4f;

inline u64 scramble(u64 key) { return key * hash_multiplier; }

// A hash map from any key but ~0 to values that start as zero bytes. Any look-up may move the values.
template <class T>
class SparseTable {
private:
    using Key [[gnu::aligned(4)]] = u64;  // so that a small value needs no padding
    struct Entry {
        Key inverted_key;  // so that 0 marks a free entry
        T value;
    };

public:
    // The quick half of a look-up, for a loop to keep in registers. Any other look-up makes it invalid.
    struct Homes {
        Entry* entries;
        unsigned shift;

        // Null unless the key is in the first place that it can have, as most are.
        T* find(u64 key) const {
            Entry& entry = entries[scramble(key) >> shift];
            return entry.inverted_key == ~key ? &entry.value : nullptr;
        }
    };
    Homes homes() const { return {entries_.data(), shift_}; }

    T& operator[](u64 key) {
        if (T* const value = homes().find(key)) [[likely]]
            return *value;
        return probe(key);
    }
    void prefetch(u64 key) const { __builtin_prefetch(&entries_[home(key)]); }
    size_t size() const { return size_; }
    // Calls `visit(key, value)` for each entry, in no order.
    template <class Visit>
    void for_each(Visit visit) const {
        for (size_t i = 0; i < capacity(); i++)
            if (entries_[i].inverted_key) visit(~entries_[i].inverted_key, entries_[i].value);
    }

private:
    size_t home(u64 key) const { return scramble(key) >> shift_; }
    size_t capacity() const { return size_t{1} << (64 - shift_); }

    Entry& find(u64 key) {
        size_t at = home(key);
        while (entries_[at].inverted_key && entries_[at].inverted_key != ~key) at = (at + 1) & (capacity() - 1);
        return entries_[at];
    }

    [[gnu::noinline]] T& probe(u64 key) {
        Entry* entry = &find(key);
        if (entry->inverted_key) {  // it takes its home, so that a key in frequent use is found at once
            std::swap(*entry, entries_[home(key)]);
            return entries_[home(key)].value;
        }
        // Small tables are kept emptier, since a collision costs a mispredicted branch.
        size_++;
        if (size_ > (size_ < small_size ? capacity() / 8 : capacity() / 4 * 3)) {
            size_t old_capacity = capacity();
            ZeroArray<Entry> old = std::exchange(entries_, ZeroArray<Entry>(2 * old_capacity));
            shift_--;
            for (size_t i = 0; i < old_capacity; i++)
                if (old[i].inverted_key) find(~old[i].inverted_key) = old[i];
            entry = &find(key);
        }
        entry->inverted_key = ~key;
        return entry->value;
    }

    static constexpr size_t small_size = 16384;
    static constexpr unsigned initial_bits = 8;

    unsigned shift_ = 64 - initial_bits;
    size_t size_ = 0;
    ZeroArray<Entry> entries_{size_t{1} << initial_bits};
};

}  // namespace mica
