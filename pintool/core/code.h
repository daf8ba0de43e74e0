// The static side of a run: instructions and blocks, described without reference to any architecture.
#pragma once

#include <array>
#include <compare>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "containers.h"

namespace mica {

// Every instruction has exactly one kind, and any number of traits. analyses/instruction_classes.h lists them all;
// here are only those that the core sets or acts on.
inline constexpr u8 control_kind = 0;
inline constexpr u8 other_kind = 12;

// A bit for each trait. The loops that run once per event read a Block's summary instead, so the width costs nothing.
using Traits = u64;
inline constexpr Traits conditional = 1 << 0;  // a branch
inline constexpr Traits indirect = 1 << 1;     // a jump or call
inline constexpr Traits system_call = 1 << 2;
inline constexpr Traits repeats = 1 << 3;   // the stream reports it once per iteration; see repeats.h
inline constexpr Traits asks_cpu = 1 << 4;  // for its features, so the program may run other code elsewhere
inline constexpr Traits region_start = 1 << 5;
inline constexpr Traits region_stop = 1 << 6;
inline constexpr Traits region_marks = region_start | region_stop;
inline constexpr Traits selects_clock_call = 1 << 7;  // loads the number of a system call that only reads a clock
inline constexpr Traits atomic_access = 1 << 8;       // an emulator may make other accesses for it than a CPU does
inline constexpr Traits may_trap = 1 << 9;            // even if it accesses no memory
inline constexpr Traits first_free_trait = 1 << 10;

// A decoder numbers its registers below `flags_register`. That leaves room for 32 general, 32 floating-point,
// 32 vector and 16 mask registers together.
inline constexpr u8 flags_register = 125;  // counts for dependences, but not for register traffic
inline constexpr u8 never_written = 126;   // fills the unused reads of a Step
inline constexpr u8 never_read = 127;      // and its unused writes
inline constexpr unsigned register_count = 128;

inline constexpr unsigned max_block_instructions = 100;  // as in the stream
inline constexpr u32 max_access_size = 32768;            // longer accesses are cut up, so that a size fits 16 bits
inline constexpr unsigned max_regular_operands = 3;      // a batch has room for so many accesses per instruction

struct Operand {
    u32 size;
    u8 word;  // which of the instruction's addresses
    bool store;
    bool optional;  // may be inactive
    auto operator<=>(const Operand&) const = default;
};

// What an instruction does, wherever it lies.
struct Form {
    u8 length = 0;
    u8 kind = other_kind;
    u8 register_operands = 0;
    u8 words = 0;  // addresses in each execution
    Traits traits = 0;
    std::vector<u8> reads, writes;
    std::vector<Operand> operands;  // loads before stores
    u8 address_reads = 0;           // so many of `reads`, at the front, make up addresses
    u64 groups = 0;                 // a bit for each of the user's
    u8 call_number_register = 0;    // of a system call
    // The first of `reads` is also the last of `writes`: a base address that moves on, and waits for no data.
    bool writes_back = false;
    auto operator<=>(const Form&) const = default;
};

// A form's registers in fixed places, so that the common case needs no loop. Ids are doubled: the
// host's addressing can scale an index by 8, but not by the 16 bytes that a register's state takes.
struct Step {
    static constexpr unsigned id_scale = 2;

    u8 writes[2];
    u8 reads[4];
    u8 written_back;  // the register that gets the first read, plus a constant; it is not among `writes`
    bool overflows;   // the form has more registers than fit here
};
inline constexpr unsigned step_padding = 8;  // a block's steps may be read in pieces of so many

// One memory access as the analyses see it.
struct Access {
    u64 address;
    u32 slot;  // (static operand << 1 | store); operand 0 continues the previous access
    u16 size;
    u16 instruction;  // within the batch

    bool store() const { return slot & 1; }
    bool continues() const { return slot < 2; }
    u64 last_byte() const { return address + size - 1; }
};

// Straight-line instructions. Blocks may overlap, and a part of a block is a block too. Each fills one cache line.
struct alignas(64) Block {
    u32 id;
    u32 branch;  // the static id of the final conditional branch, or 0
    u8 length;
    bool irregular;  // has an optional or very wide access, an inner branch or a region mark
    bool indirect;   // ends in an indirect jump or call
    bool overflows;  // has a step that does
    bool repeats;    // ends in an instruction that the stream reports once per iteration
    u16 words;
    u16 access_count;
    u16 bytes;
    u32 file;
    u64 address;
    const Access* accesses;  // templates: `address` is the index of the word that holds it
    const Step* steps;
    const Form* const* forms;
    u64 offset;  // in the file; the address again for generated code

    std::span<const Form* const> instructions() const { return {forms, length}; }
    // Generated code that does little but call on. See analyses/interpreted_calls.h.
    bool may_be_trampoline() const { return !file && indirect && length <= 4; }
};
static_assert(sizeof(Block) == 64);

// Owns every form and block of a run. Equal code gets one id, in whichever process it runs.
class CodeTable {
public:
    struct File {
        std::string path;
        bool asks_cpu = false;
    };

    CodeTable() { file_id(""); }
    const Form* intern(Form form) { return &*forms_.insert(std::move(form)).first; }
    const Block& intern(u64 address, u32 file, u64 offset, std::span<const Form* const> forms);
    const Block& slice(const Block& block, unsigned begin, unsigned end);
    u32 file_id(const std::string& path);

    const std::vector<const Block*>& blocks() const { return blocks_; }
    const std::vector<File>& files() const { return files_; }
    u32 operand_count() const { return std::ranges::max(operand_counts_); }
    u32 branch_count() const { return branch_count_; }
    bool has_trampolines() const { return has_trampolines_; }
    bool has_write_backs() const { return has_write_backs_; }

private:
    const Block& build(u64 address, u32 file, u64 offset, std::span<const Form* const> forms);
    u32 static_id(u64 address, u32 file, unsigned part, u32& count);  // part 0 is the branch; others, operands

    // Each kind has its own arena, in the order of the blocks' ids, so a pass that needs one kind touches few lines.
    Arena<Block> block_arena_;
    Arena<Access> access_arena_;
    Arena<Step, step_padding> step_arena_;
    Arena<const Form*> form_arena_;
    std::set<Form> forms_;
    SparseTable<const Block*> by_hash_;
    SparseTable<u32> by_address_;
    std::vector<const Block*> blocks_;
    std::vector<const Block*> next_with_hash_;  // by block id
    std::vector<File> files_;
    // Id 0 means none. Loads and stores each have their own ids, so tables by slot have few gaps.
    u32 operand_counts_[2] = {1, 1}, branch_count_ = 1;
    bool has_trampolines_ = false, has_write_backs_ = false;
};

}  // namespace mica
