// Follows which function of a script an interpreter is running.
//
// `python -X perf` calls its interpreter through a few generated instructions, a trampoline, of which each function
// has its own copy. So the trampolines that have not been returned to are the script's call stack.
#pragma once

#include "../core/code.h"

namespace mica {

class InterpretedCalls {
public:
    // Takes the blocks of the next batch.
    void follow(std::span<const Block* const> blocks) {
        trampolines_.resize(blocks.size());
        for (size_t i = 0; i < blocks.size(); i++) {
            const Block& block = *blocks[i];
            if (!block.file) follow_generated(block);
            else if (!calls_.empty() && !calls_.back().interpreter) calls_.back().interpreter = block.file;
            const bool interprets = block.file && !calls_.empty() && calls_.back().interpreter == block.file;
            trampolines_[i] = interprets ? calls_.back().trampoline : nullptr;
        }
    }

    // That of the function for which one of those blocks ran. Null if the block is no part of the interpreter.
    const Block* trampoline_of(size_t block) const {
        return block < trampolines_.size() ? trampolines_[block] : nullptr;
    }

private:
    struct Call {
        const Block* trampoline;
        u32 interpreter = 0;  // the file that it called into
    };
    // A JIT has blocks that look like trampolines, and may never return to them.
    static constexpr size_t deepest = 4096;

    void follow_generated(const Block& block) {
        if (block.may_be_trampoline()) {
            if (calls_.size() == deepest) calls_.clear();
            calls_.push_back({&block});
        } else if (!calls_.empty() &&
                   block.address == calls_.back().trampoline->address + calls_.back().trampoline->bytes) {
            calls_.pop_back();
        }
    }

    std::vector<Call> calls_;
    std::vector<const Block*> trampolines_;
};

}  // namespace mica
