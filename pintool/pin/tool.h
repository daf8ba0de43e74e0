// What the parts of the Pin front end share. docs/pin.md says what has been run.
//
// Pin runs instrumentation and callbacks one at a time, so global state needs no lock. Analysis
// routines run concurrently, and touch only their own Thread and finished Blocks.
#pragma once

#include <string>
#include <vector>

#include "../stream/writer.h"
#include "pin.H"

namespace mica {

// Where the addresses of one memory operand go.
struct Operand {
    UINT32 index;  // among Pin's memory operands
    UINT32 lanes;  // 0 for an operand with one address
    MpWord slot;   // the description of its slot, or of each of its lanes
    UINT32 slots() const { return lanes ? lanes : 1; }
};

struct Instruction {
    unsigned char code[MP_MAX_INSTRUCTION_BYTES];
    unsigned char length;
    UINT32 end_slot;
};

// Kept for the life of the process: Pin does not say when the last thread has left discarded code.
struct Block {
    UINT32 id;
    ADDRINT address;
    std::vector<Instruction> instructions;
    std::vector<MpWord> slots;
};

// On its own cache lines, since every block of the program writes to it.
struct Thread {
    char padding_before[64];
    MpWriter writer;
    const Block* open;  // the block whose record is being built at the cursor
    ADDRINT syscall;
    long arguments[MP_SYSTEM_CALL_ARGUMENTS];
    unsigned forked_image;
    size_t blocks_at_fork;
    char padding_after[64];
};

// tool.cpp
extern MpWriter process_writer;  // for definitions, and whatever else belongs to no thread
extern REG thread_register;      // holds the running thread's Thread*

// instrument.cpp
void instrument(TRACE trace, void*);
// Finishes the open record, given where the thread goes on. Outside the block means after all of it.
void settle(Thread* thread, ADDRINT next_instruction);

// blocks.cpp
std::vector<Operand> operands_of(INS ins);
const Block* define_block(const std::vector<INS>& instructions);
size_t block_count();
void define_again_from(size_t first_block);

// files.cpp
struct Place {
    std::string path;  // empty for generated code
    ADDRINT offset;
};
Place place_of(ADDRINT address);
void forget_mappings(ADDRINT start, ADDRINT length);
bool can_follow(const char* program);

}  // namespace mica
