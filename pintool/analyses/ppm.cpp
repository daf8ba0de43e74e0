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
    [[gnu::noinline]] void count(u32 branch, bool taken, bool transition) {
        if (branch >= branches_.size()) branches_.resize(branch + 1);
        Tally& row = branches_[branch].row;
        if (!row.executions++) in_row_.push_back(branch);
        row.events[0] += taken;
        row.events[1] += transition;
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
    };
    std::vector<Tallies> branches_;
    std::vector<u32> in_row_;
};

class BranchPredictability final : public Analysis {
public:
    explicit BranchPredictability(const Context& context)
        : mica_(context.settings.mica_definitions), per_branch_(context.settings.mica_definitions) {}

    void consume(const Events& events) override {
        states_.ensure(events.branch_ids);
        for (std::span rest = events.branches; !rest.empty();) {
            const size_t count = std::min(rest.size(), run_length);
            per_branch_.reserve(2 * count);
            with_best_instructions([&] { follow_histories(rest.first(count)); });
            with_best_instructions([&] { per_branch_.find({paths_, 2 * count}); });
            with_best_instructions([&] { predict(rest.first(count)); });
            rest = rest.subspan(count);
        }
    }

    void end_interval(const BlockVector&, Counts& counts) override {
        const Totals totals = std::exchange(totals_, {});
        counts.put(totals.branches, "branches");
        counts.put(totals.taken, "taken");
        counts.put(totals.transitions, "transitions");
        // The history is global or per branch, and the counters are shared or separate for each branch.
        constexpr const char* kinds[] = {"gag", "pag", "gas", "pas"};
        for (unsigned kind = 0; kind < 4; kind++)
            for (unsigned level = 0; level < ppm::levels; level++)
                counts.put(totals.misses[kind][level], "missed_", kinds[kind], "_", (level + 1) * ppm::bits_per_level);
        if (mica_) folded_.end_interval(counts);
    }

private:
    struct State {
        ppm::ContextTries::Place roots[2];  // for global history, then for local
        u16 history;
        bool has_run;
    };
    struct Totals {
        u64 branches = 0, taken = 0, transitions = 0, misses[4][ppm::levels] = {};
    };

    void follow_histories(std::span<const Branch> branches) {
        State* const states = states_.data();
        u32 global = global_history_, taken_count = 0, transitions = 0;
        const bool fold = mica_;
        fetch_ahead(
            branches.size(), [&](size_t i) { return branches[i].id_and_outcome; },
            [&](size_t i, u32 word) {
                const u32 taken = word & 1;
                State& state = states[word >> 1];
                const u32 transition = (state.history ^ taken) & std::exchange(state.has_run, true);
                paths_[2 * i].places[0] = state.roots[0];
                paths_[2 * i].context = std::exchange(global, global << 1 | taken);
                paths_[2 * i + 1].places[0] = state.roots[1];
                paths_[2 * i + 1].context = std::exchange(state.history, state.history << 1 | taken);
                taken_count += taken;
                transitions += transition;
                if (fold) [[unlikely]]
                    folded_.count(word >> 1, taken, transition);
            });
        global_history_ = global;
        totals_.branches += branches.size();
        totals_.taken += taken_count;
        totals_.transitions += transitions;
    }

    // A counter often waits for its last update. The four kinds of predictor run in one loop, so they wait together.
    void predict(std::span<const Branch> branches) {
        ppm::Outcome gag = 0, pag = 0, gas = 0, pas = 0;
        State* const states = states_.data();
        for (const ppm::ContextTries::Path* paths = paths_; const Branch branch : branches) {
            const u64 taken = branch.taken();
            gag += shared_[0].run(paths[0].context, taken);
            pag += shared_[1].run(paths[1].context, taken);
            gas += per_branch_.run(paths[0], states[branch.id()].roots[0], taken);
            pas += per_branch_.run(paths[1], states[branch.id()].roots[1], taken);
            paths += 2;
        }
        for (unsigned kind = 0; const ppm::Outcome sum : {gag, pag, gas, pas}) {
            for (unsigned level = 0; level < ppm::levels; level++)
                totals_.misses[kind][level] += sum / ppm::miss(level) % (1 << ppm::miss_bits);
            kind++;
        }
    }

    const bool mica_;
    ppm::SharedCounters shared_[2];  // for global history, then for local
    ppm::ContextTries per_branch_;
    ppm::ContextTries::Path paths_[2 * run_length];  // for each branch: by global history, and by local history
    ZeroArray<State> states_;
    unsigned global_history_ = 0;
    Totals totals_;
    FoldedRates folded_;
};

const Registration<BranchPredictability> ppm_registration("ppm");

}  // namespace
}  // namespace mica
