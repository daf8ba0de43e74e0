// Branch predictability under twelve prediction-by-partial-matching predictors.
#include "../core/analysis.h"
#include "hot_loops.h"
#include "ppm_tries.h"

namespace mica {
namespace {

using ppm::run_length;

// MICA's counts of taken branches and transitions: min(x, n - x) for each static branch.
class FoldedRates {
public:
    void count(Branch branch) {
        if (branch.id() >= branches_.size()) branches_.resize(branch.id() + 1);
        auto& [row, run, was_taken] = branches_[branch.id()];
        const bool is_first = !row.executions && !run.executions;
        if (!row.executions++) in_row_.push_back(branch.id());
        row.events[0] += branch.taken();
        row.events[1] += std::exchange(was_taken, branch.taken()) != branch.taken() && !is_first;
    }

    void end_interval(Counts& counts) {
        u64 in_row[2] = {}, added_to_run[2] = {};
        for (u32 branch : std::exchange(in_row_, {})) {
            const Tally row = std::exchange(branches_[branch].row, {}), before = branches_[branch].run;
            Tally& run = branches_[branch].run;
            run.executions += row.executions;
            for (int i : {0, 1}) {
                run.events[i] += row.events[i];
                in_row[i] += row.folded(i);
                added_to_run[i] += run.folded(i) - before.folded(i);
            }
        }
        for (int i : {0, 1}) {
            counts.put(in_row[i], i ? "transitions" : "taken", "_folded");
            counts.put(added_to_run[i], "new_", i ? "transitions" : "taken", "_folded");
        }
    }

private:
    struct Tally {
        u64 executions = 0;
        u64 events[2] = {};  // taken, then transitions
        u64 folded(int i) const { return std::min(events[i], executions - events[i]); }
    };
    struct Tallies {
        Tally row, run;
        bool was_taken = false;
    };
    std::vector<Tallies> branches_;
    std::vector<u32> in_row_;
};

// Each branch's own counters start in tries, which save memory. A hot branch gets dense counters, which save time.
class BranchPredictability final : public Analysis {
public:
    // In MICA, per-branch counters start at -1, and so never fall back on a shorter history.
    explicit BranchPredictability(const Context& context)
        : mica_(context.settings.mica_definitions), first_counter_(mica_ ? -1 : 0), tries_(first_counter_) {}

    void consume(const Events& events) override {
        states_.ensure(events.branch_ids);
        if (mica_)
            for (const Branch branch : events.branches) folded_.count(branch);
        for (std::span rest = events.branches; !rest.empty();) {
            const std::span<const Branch> run = rest.first(std::min(rest.size(), run_length));
            with_best_instructions([&] { follow_histories(run); });
            with_best_instructions([&] { predict_shared(run.size()); });
            with_best_instructions([&] { predict_hot(run.size()); });
            with_best_instructions([&] { predict_cold(run); });
            make_dense();
            rest = rest.subspan(run.size());
        }
    }

    void end_interval(const BlockVector&, Counts& counts) override {
        const Totals totals = std::exchange(totals_, {});
        counts.put(totals.branches, "branches");
        counts.put(totals.taken, "taken");
        counts.put(totals.transitions, "transitions");
        constexpr const char* names[] = {"gag", "pag", "gas", "pas"};
        for (const Kind kind : {gag, pag, gas, pas})
            for (unsigned level = 0; level < ppm::levels; level++)
                counts.put(totals.misses[kind][level], "missed_", names[kind], "_", (level + 1) * ppm::bits_per_level);
        if (mica_) folded_.end_interval(counts);
    }

private:
    // The history is global or per branch, and the counters are shared or separate for each branch.
    enum Kind { gag, pag, gas, pas };
    // Every pair here is for global history, and then for local.
    using DensePair = std::array<ppm::DenseCounters, 2>;
    struct State {
        ppm::ContextTries::Place roots[2];
        u16 history;
        u16 dense;            // its index in `own_`; 0 while it is cold
        u16 cold_executions;  // it wraps around only if there is no room in `own_`
        bool has_run;
    };
    struct Totals {
        u64 branches = 0, taken = 0, transitions = 0, misses[4][ppm::levels] = {};
    };

    static constexpr u32 hot_from = 16384;   // executions
    static constexpr size_t most_hot = 511;  // 5 MB; more of them gain little, as they miss the caches too

    void follow_histories(std::span<const Branch> branches) {
        State* const states = states_.data();
        u32 global = global_history_;
        fetch_ahead(
            branches.size(), [&](size_t i) { return branches[i].id_and_outcome; },
            [&](size_t i, u32 word) {
                State& state = states[word / 2];
                globals_[i] = global = 2 * global + word % 2;
                locals_[i] = state.history = 2 * state.history + word % 2;
                denses_[i] = state.dense;
            });
        global_history_ = global;

        u16 taken = 0, transitions = 0;
        for (size_t i = 0; i < branches.size(); i++) {
            taken += locals_[i] % 2;
            transitions += (locals_[i] ^ locals_[i] >> 1) % 2;
            is_hot_[i] = denses_[i] != 0;
            is_cold_[i] = denses_[i] == 0;
        }
        totals_.branches += branches.size();
        totals_.taken += taken;
        totals_.transitions += transitions;
    }

    void predict_shared(size_t count) {
        ppm::Outcome by_global = 0, by_local = 0;
        for (size_t i = 0; i < count; i++) {
            const u64 global = globals_[i], local = locals_[i], taken = global % 2;
            by_global += shared_[0].run(global / 2, taken);
            by_local += shared_[1].run(local / 2, taken);
        }
        count_misses(gag, by_global);
        count_misses(pag, by_local);
    }

    void predict_hot(size_t count) {
        u32 listed[run_length + flag_padding];
        DensePair* const own = own_.data();
        ppm::Outcome by_global = 0, by_local = 0;
        for (const u32 i : std::span(listed, list_flagged(is_hot_, count, listed))) {
            const u64 global = globals_[i], local = locals_[i], taken = global % 2;
            DensePair& counters = own[denses_[i]];
            by_global += counters[0].run(global / 2, taken, first_counter_);
            by_local += counters[1].run(local / 2, taken, first_counter_);
        }
        count_misses(gas, by_global);
        count_misses(pas, by_local);
    }

    void predict_cold(std::span<const Branch> branches) {
        u32 listed[run_length + flag_padding];
        const std::span<const u32> cold(listed, list_flagged(is_cold_, branches.size(), listed));
        State* const states = states_.data();
        for (ppm::ContextTries::Path* paths = paths_; const u32 i : cold) {
            State& state = states[branches[i].id()];
            paths[0].places[0] = state.roots[0];
            paths[0].context = globals_[i] / 2;
            paths[1].places[0] = state.roots[1];
            paths[1].context = locals_[i] / 2;
            paths += 2;
            // A history starts as not taken, but a branch's first outcome is no transition.
            if (!std::exchange(state.has_run, true)) [[unlikely]]
                totals_.transitions -= branches[i].taken();
            if (++state.cold_executions == hot_from) [[unlikely]]
                newly_hot_.push_back(branches[i].id());
        }

        tries_.reserve(2 * cold.size());
        tries_.find({paths_, 2 * cold.size()});
        ppm::Outcome by_global = 0, by_local = 0;
        for (const ppm::ContextTries::Path* paths = paths_; const u32 i : cold) {
            const Branch branch = branches[i];
            by_global += tries_.run(paths[0], states[branch.id()].roots[0], branch.taken());
            by_local += tries_.run(paths[1], states[branch.id()].roots[1], branch.taken());
            paths += 2;
        }
        count_misses(gas, by_global);
        count_misses(pas, by_local);
    }

    void make_dense() {
        for (const u32 branch : std::exchange(newly_hot_, {})) {
            if (hot_branches_ == most_hot) break;
            State& state = states_[branch];
            state.dense = ++hot_branches_;
            own_.ensure(state.dense + 1);
            for (unsigned i : {0, 1}) tries_.move_to(own_[state.dense][i], state.roots[i]);
        }
    }

    void count_misses(Kind kind, ppm::Outcome sum) {
        for (unsigned level = 0; level < ppm::levels; level++)
            totals_.misses[kind][level] += sum / ppm::miss(level) % (1 << ppm::miss_bits);
    }

    const bool mica_;
    const ppm::Counter first_counter_;
    DensePair shared_;
    ZeroArray<DensePair> own_;
    size_t hot_branches_ = 0;
    ppm::ContextTries tries_;
    ZeroArray<State> states_;  // by branch id
    u32 global_history_ = 0;
    Totals totals_;
    FoldedRates folded_;

    // Of the run at hand, by execution. The two histories end with its own outcome.
    u16 globals_[run_length], locals_[run_length], denses_[run_length];
    u8 is_hot_[run_length + flag_padding], is_cold_[run_length + flag_padding];
    ppm::ContextTries::Path paths_[2 * run_length];  // a pair for each that is cold
    std::vector<u32> newly_hot_;                     // branch ids
};

const Registration<BranchPredictability> ppm_registration("ppm");

}  // namespace
}  // namespace mica
