#include "code.h"

namespace mica {
namespace {

Step step_of(const Form& form) {
    Step step{};
    const size_t writes = form.writes.size() - form.writes_back;
    step.overflows = form.reads.size() > std::size(step.reads) || writes > std::size(step.writes);
    step.written_back = Step::id_scale * (form.writes_back ? form.writes.back() : never_read);
    for (size_t i = 0; i < std::size(step.reads); i++)
        step.reads[i] = Step::id_scale * (i < form.reads.size() ? form.reads[i] : never_written);
    for (size_t i = 0; i < std::size(step.writes); i++)
        step.writes[i] = Step::id_scale * (i < writes ? form.writes[i] : never_read);
    return step;
}

// Says whether a block with this instruction must take the pipeline's slow path.
bool is_irregular(const Form& form, bool ends_block) {
    if (form.traits & region_marks) return true;
    if (form.traits & conditional && !ends_block) return true;
    if (form.operands.size() > max_regular_operands) return true;
    auto is_unusual = [](const Operand& operand) { return operand.optional || operand.size > max_access_size; };
    return std::ranges::any_of(form.operands, is_unusual);
}

}  // namespace

u32 CodeTable::file_id(const std::string& path) {
    auto known = std::ranges::find(files_, path, &File::path);
    if (known != files_.end()) return known - files_.begin();
    files_.push_back({path});
    return files_.size() - 1;
}

const Block& CodeTable::intern(u64 address, u32 file, u64 offset, std::span<const Form* const> forms) {
    u64 hash = scramble(address) + file;
    for (const Form* form : forms) hash = scramble(std::rotl(hash, 29) ^ reinterpret_cast<u64>(form));
    const Block*& first = by_hash_[hash >> 1];  // the shift keeps the key from being ~0
    for (const Block* block = first; block; block = next_with_hash_[block->id])
        if (block->address == address && block->file == file && block->offset == offset &&
            std::ranges::equal(block->instructions(), forms))
            return *block;
    next_with_hash_.push_back(first);
    first = &build(address, file, offset, forms);
    return *first;
}

const Block& CodeTable::slice(const Block& block, unsigned begin, unsigned end) {
    if (begin == 0 && end == block.length) return block;
    u64 skipped = 0;
    for (const Form* form : block.instructions().first(begin)) skipped += form->length;
    return intern(block.address + skipped, block.file, block.offset + skipped,
                  block.instructions().subspan(begin, end - begin));
}

// An instruction keeps its ids in every block that holds it. Another file at its address gets new ones.
u32 CodeTable::static_id(u64 address, u32 file, unsigned part, u32& count) {
    const u64 place = scramble(address) ^ (u64{file} << 16 | part) * second_hash_multiplier;
    u32& id = by_address_[place == ~u64{0} ? 0 : place];
    if (!id) id = count++;
    return id;
}

const Block& CodeTable::build(u64 address, u32 file, u64 offset, std::span<const Form* const> forms) {
    size_t access_count = 0;
    for (const Form* form : forms) access_count += form->operands.size();
    Block& block = *block_arena_.allocate(1);
    Access* access = access_arena_.allocate(access_count);
    Step* steps = step_arena_.allocate(forms.size());
    const Form** stored_forms = form_arena_.allocate(forms.size());
    std::ranges::copy(forms, stored_forms);
    block.id = blocks_.size();
    block.length = forms.size();
    block.access_count = access_count;
    block.accesses = access;
    block.steps = steps;
    block.forms = stored_forms;
    block.address = address;
    block.offset = offset;
    block.file = file;
    block.indirect = forms.back()->traits & indirect;
    has_trampolines_ |= block.may_be_trampoline();
    block.repeats = forms.back()->traits & repeats;

    for (u16 index = 0; index < forms.size(); index++) {
        const Form& form = *forms[index];
        // Loads and stores are numbered apart, so a slot keeps its meaning if the number of loads varies.
        u32 loads = 0, stores = 0;
        for (const Operand& operand : form.operands) {
            const u32 number = operand.store ? ++stores : ++loads;
            const u32 id =
                static_id(address + block.bytes, file, 2 * number + operand.store, operand_counts_[operand.store]);
            *access++ = {
                .address = u64{block.words} + operand.word,
                .slot = id << 1 | operand.store,
                .size = u16(operand.size),
                .instruction = index,
            };
        }
        steps[index] = step_of(form);
        has_write_backs_ |= form.writes_back;
        block.overflows |= steps[index].overflows;
        block.branch = form.traits & conditional ? static_id(address + block.bytes, file, 0, branch_count_) : 0;
        block.irregular |= is_irregular(form, index + 1u == forms.size());
        block.words += form.words;
        block.bytes += form.length;
        if (form.traits & asks_cpu) files_[file].asks_cpu = true;
    }
    blocks_.push_back(&block);
    return block;
}

}  // namespace mica
