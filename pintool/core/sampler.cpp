#include "sampler.h"

#include <cmath>

namespace mica {
namespace {

// Analysing takes about ten times as long as counting, so this share adds a third to a run's time.
constexpr double credit_per_interval = 0.035;
constexpr double warm_up_cost = 0.3;
// Only new behaviour may use the reserve or run into debt, and only the start of a run has more than `plenty`.
constexpr double reserve = 5, most_debt = 20, plenty = 11;
constexpr float new_behaviour = 0.6f, usual_distance = 0.03f;
// Long runs have samples enough, so each must bear more before its phase gets another.
constexpr float bearable = 1.5f, samples_to_double_it = 200;

}  // namespace

// Square roots of the blocks' shares keep a flat profile's many small blocks visible. They are hashed into few sums.
Signature::Signature(const BlockVector& blocks, PageCounts pages) {
    double instructions = 0;
    for (const BlockCount& count : blocks) instructions += double(count.executions * count.block->length);
    for (const BlockCount& count : blocks) {
        const u64 hash = scramble(std::rotl(scramble(count.block->offset) + count.block->file, 31));
        const float root = std::sqrt(count.executions * count.block->length / instructions);
        values[hash >> 58] += hash >> 57 & 1 ? root : -root;
    }
    values[code_size] = 3 * std::sqrt(std::min(pages.misses / instructions, 1.0));
    values[code_size + 1] = std::min(10 * std::sqrt(pages.fresh / instructions), 1.0);
}

float Signature::distance(const Signature& other) const {
    float squares = 0;
    for (unsigned i = 0; i < size; i++) squares += (values[i] - other.values[i]) * (values[i] - other.values[i]);
    return std::sqrt(squares);
}

std::vector<std::string> Sampler::note_names() {
    std::vector<std::string> names{"sampling_analysed", "sampling_fresh_pages"};
    for (unsigned i = 0; i < Signature::size; i++) names.push_back("sampling_signature_" + std::to_string(i));
    return names;
}

bool Sampler::takes_warm(bool opens_thread) {
    const bool granted = credit_ >= (opens_thread ? reserve : plenty);
    credit_ -= granted;
    return granted;
}

bool Sampler::takes_next(const Signature& so_far) {
    Sample* nearest = nullptr;
    float least = 2;
    for (Sample& sample : samples_)
        if (const float distance = so_far.distance(sample.signature); distance < least)
            nearest = &sample, least = distance;
    bool wanted = least >= new_behaviour && credit_ > -most_debt;
    if (nearest && !wanted) {
        // Steps of uneven size cannot fall in with a period of the program.
        nearest->burden += (least + usual_distance) * float(scramble(++decisions_) >> 56) / 128;
        wanted = credit_ >= reserve && nearest->burden >= bearable * (1 + samples_.size() / samples_to_double_it);
        if (wanted) nearest->burden = 0;
    }
    credit_ -= wanted * (1 + warm_up_cost);
    return wanted;
}

std::vector<u64> Sampler::finish(const BlockVector& blocks, PageCounts pages, bool analysed, double share) {
    const Signature signature(blocks, pages);
    if (analysed) samples_.push_back({signature, 0});
    credit_ += (1 - share) * analysed;
    if (credit_ < plenty - 1) credit_ += share * credit_per_interval;
    std::vector<u64> notes{analysed, pages.fresh};
    for (float value : signature.values) notes.push_back(std::llround(value * (1 << 20)));
    return notes;
}

}  // namespace mica
