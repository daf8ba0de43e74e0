// System calls, page faults and new threads and processes. The pipeline counts them: see core/kernel_work.h.
#include "../core/analysis.h"

namespace mica {
namespace {

class Kernel final : public Analysis {
public:
    explicit Kernel(const Context&) {}

    void consume(const Events& events) override { work_ = events.kernel_work; }

    void end_interval(const BlockVector&, Counts& counts) override {
        for (size_t i = 0; i < kernel_event_names.size(); i++) counts.put(work_.counts[i], kernel_event_names[i]);
    }

private:
    KernelWork work_;
};

const Registration<Kernel> kernel_registration("kernel");

}  // namespace
}  // namespace mica
