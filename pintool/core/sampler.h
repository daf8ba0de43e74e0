// Chooses, while a program runs, the few intervals that are analysed in full. The others are only counted.
#pragma once

#include "analysis.h"

namespace mica {

// What counting alone tells of an interval's data accesses.
struct PageCounts {
    u64 misses = 0;  // in a table of the pages used last
    u64 fresh = 0;   // pages that the process had not touched before
};

// Intervals with near signatures run the same code on data of the same spread. Unrelated code is 1.4 apart.
struct Signature {
    static constexpr unsigned code_size = 64, size = code_size + 2;

    Signature(const BlockVector& blocks, PageCounts pages);
    float distance(const Signature& other) const;

    std::array<float, size> values{};
};

class Sampler {
public:
    // The end of the interval before a sample is analysed too, and its counts are dropped.
    static u64 warm_up(u64 interval) { return std::max<u64>(interval * 3 / 10, 1); }
    // The notes that `finish` gives for each row. mica_phase/store/estimation.py reads them.
    static std::vector<std::string> note_names();

    // For an interval that needs no warm-up: a thread's first, or one that follows a sample.
    bool takes_warm(bool opens_thread);
    // Near the end of a counted interval: whether to warm up, and analyse the next.
    bool takes_next(const Signature& so_far);
    // `share` is the interval's length, where a whole one has 1.
    std::vector<u64> finish(const BlockVector& blocks, PageCounts pages, bool analysed, double share);

private:
    struct Sample {
        Signature signature;
        float burden;  // the distances of the counted intervals that it has had to stand for
    };

    std::vector<Sample> samples_;
    double credit_ = 14;  // intervals that may be analysed; each is charged when it is granted
    u64 decisions_ = 0;
};

}  // namespace mica
