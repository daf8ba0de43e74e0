// The structures of the hot loops against plain containers.
#include <map>

#include "../../analyses/memory_dependences.h"
#include "harness.h"

namespace testing {

TEST(flagged_indexes_are_listed_in_order) {
    std::mt19937_64 random(3);
    for (size_t count = 0; count < 200; count++) {
        std::vector<mica::u8> flags(count + mica::flag_padding, 1);
        std::vector<u32> expected, listed(count + mica::flag_padding);
        for (u32 i = 0; i < count; i++)
            if ((flags[i] = random() % 8 < count % 9)) expected.push_back(i);
        listed.resize(mica::list_flagged(flags.data(), count, listed.data()));
        CHECK(listed == expected);
    }
}

// Large enough to be kept three quarters full, where look-ups move many entries.
TEST(sparse_table_equals_a_map) {
    std::mt19937_64 random(4);
    mica::SparseTable<u64> fast;
    std::map<u64, u64> naive, visited;
    for (unsigned step = 0; step < 300'000; step++) {
        const u64 key = random() % 90'000 * 0x1234567;
        CHECK(fast[key]++ == naive[key]++);
    }
    fast.for_each([&](u64 key, u64 value) { visited[key] += value; });
    CHECK(visited == naive && fast.size() == naive.size());
}

TEST(sums_by_site_have_64_bits) {
    std::mt19937_64 random(8);
    mica::SiteTable fast;
    std::map<u32, u64> naive, visited;
    for (unsigned step = 0; step < 1000; step++) {
        const u32 block = random() % 40;
        const u64 count = random() >> (63 - block);
        fast.add({block, 0}, 0, count);
        naive[block] += count;
    }
    fast.for_each([&](mica::Site site, mica::u8, u64 sum) { visited[site.block] += sum; });
    CHECK(visited == naive);
}

// Two of the areas collide in its table, and some accesses span several blocks.
TEST(first_touches_include_every_new_block_and_few_others) {
    constexpr unsigned shift = 6;
    constexpr u64 areas[] = {0x10000, 0x10000 ^ u64{0x1001} << 12, 0xffffffffff600000};
    std::mt19937_64 random(6);
    mica::FirstTouches fast;
    for (const size_t area_count : {1, 3, 1}) {
        fast.forget();
        std::set<std::pair<u64, bool>> touched;
        size_t needless = 0;
        for (unsigned step = 0; step < 20'000; step++) {
            const mica::u16 size = random() % 100 ? 1 + random() % 64 : 300;
            const mica::Access access{areas[random() % area_count] + random() % 30'000, 2 + step % 2, size, 0};
            bool is_new = false;
            for (u64 block = access.address >> shift; block <= access.last_byte() >> shift; block++)
                is_new |= touched.emplace(block, access.store()).second;
            mica::Access kept;
            const bool is_kept = fast.filter({&access, 1}, shift, &kept) != &kept;
            CHECK(is_kept || (!is_new && size <= 1 << shift));
            needless += is_kept && !is_new;
        }
        CHECK(area_count == 1 ? needless < 400 : needless > 1000);
    }
}

// There are more hot branches than dense counters. Each has the same outcomes, and so the same misses by itself.
TEST(branches_are_predicted_alike_with_dense_counters_and_without) {
    auto own_misses_of = [](u32 branch_count) {
        const mica::Settings settings;
        mica::Shared run, address_space;
        const auto ppm = mica::find_analysis("ppm").make({settings, run, address_space});
        std::vector<mica::Branch> branches(branch_count);
        std::mt19937_64 random(7);
        for (unsigned round = 0; round < 16500; round++) {
            const bool taken = random() % 16 == 0;
            for (u32 id = 0; id < branch_count; id++) branches[id] = {id << 1 | taken};
            mica::Events events;
            events.branches = branches;
            events.branch_ids = branch_count;
            ppm->consume(events);
        }
        std::vector<u64> values;
        std::vector<std::string> names;
        mica::Counts counts(values, &names);
        ppm->end_interval({}, counts);
        return values.at(std::ranges::find(names, "missed_pas_12") - names.begin());
    };
    CHECK(own_misses_of(520) == 520 * own_misses_of(1));
}

// Long enough for its times to restart twice. The addresses collide in its table, and some are too large for it.
TEST(memory_dependences_are_those_of_the_last_stores) {
    constexpr unsigned horizon = 200, word_shift = 3, batch = 16000;
    constexpr u64 bases[] = {0x10000, 0x10000 + (8192 - 601 + 8192) * 8, 0x7ffc00000000, 0xffffffffff600000};
    constexpr mica::u16 sizes[] = {1, 4, 8, 8, 8, 8, 16, 32, 64, 200};
    std::mt19937_64 random(5);
    mica::MemoryDependences fast(word_shift, horizon);
    std::map<u64, u64> stored_at;  // by word
    size_t dependences = 0;
    for (u64 origin = horizon; origin < 1'100'000; origin += batch) {
        std::vector<mica::Access> accesses;
        std::set<std::pair<u32, u32>> expected, found;  // instructions and distances
        // Dense at the ends of a batch, so that dependences cross them. Odd batches keep to the table's fast path.
        for (u32 i = 0; i < batch; i += i < 400 || i > batch - 400 ? 1 : 97)
            for (const bool store : {false, false, true}) {
                if (random() % 3) continue;
                const bool is_plain = origin / batch % 2;
                const u64 address = bases[is_plain ? 0 : random() % 4] + random() % 3000;
                accesses.push_back({address, 2u + store, sizes[random() % (is_plain ? 9 : 10)], mica::u16(i)});
                for (u64 word = address >> word_shift; word <= accesses.back().last_byte() >> word_shift; word++)
                    if (store) stored_at[word] = origin + i;
                    else if (origin + i - stored_at[word] < horizon) expected.emplace(i, origin + i - stored_at[word]);
            }
        fast.resolve(accesses, batch);
        for (u32 i = 0; i < batch; i++)
            if (fast.producers()[i]) found.emplace(i, horizon - fast.producers()[i] / fast.producer_scale);
        for (auto extra = fast.extras(); extra->instruction < batch; extra++)
            found.emplace(extra->instruction, extra->distance);
        CHECK(found == expected);
        dependences += found.size();
    }
    CHECK(dependences > 10'000);
}

}  // namespace testing
