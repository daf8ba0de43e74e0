// Turns a front end's block definitions into blocks, decoding each distinct instruction once.
#pragma once

#include <functional>
#include <stdexcept>
#include <string_view>

#include "code.h"

namespace mica {

// What the decoder says of one encoding. mica_phase/isa/decoded.py explains the fields.
struct Decoded {
    u8 kind = other_kind;
    Traits traits = 0;
    u8 register_operands = 0;
    std::vector<u8> reads, writes;
    std::vector<u32> load_sizes, store_sizes;
    u8 address_reads = 0;
    u64 groups = 0;
    u8 call_number_register = 0;
    bool writes_back = false;
};
using Decoder = std::function<Decoded(std::string_view code)>;
// Gives the decoder for the name of an instruction set, or throws.
using DecoderFinder = std::function<Decoder(const std::string& isa)>;

class Definitions {
public:
    Definitions(CodeTable& code, Decoder decoder) : code_(code), decoder_(std::move(decoder)) {}
    // `payload` is that of an MP_DEFINE record.
    const Block& define(std::span<const u64> payload, u32 file);

private:
    struct Known {
        const Form* form;
        u64 check;
    };
    const Form* form_of(std::span<const u64> instruction);

    CodeTable& code_;
    Decoder decoder_;
    SparseTable<Known> known_;  // by a 127-bit hash of the encoding and its slots
};

// The program shares the stream's memory, and can overwrite it.
inline void require(bool well_formed) {
    if (!well_formed) [[unlikely]] throw std::runtime_error("the event stream is damaged");
}

}  // namespace mica
