// The reader's side of stream/counting.h and stream/page_map.h: the records of a front end that counts blocks.
#include "stream_reader.h"

namespace mica {

void StreamReader::handle_counting(Image& image, WriterState& writer, unsigned kind, std::span<const u64> payload) {
    require(pipeline_.gives_orders());
    LiveThread& thread = select_to_execute(image, writer);
    thread.repeats.close(pipeline_);  // these records come only between two blocks
    switch (kind) {
    case MP_ASK:
        thread.asked_at = pipeline_.position_of(*thread.thread);
        writer.order = pipeline_.next_order();
        break;
    case MP_COUNTS: take_counts(image, payload); break;
    case MP_COUNT_PART: take_partial_count(image, payload[0]); break;
    default: take_pages(payload, kind == MP_INHERITED_PAGES);
    }
}

void StreamReader::take_counts(const Image& image, std::span<const u64> payload) {
    for (const u64 entry : payload) {
        require(u32(entry) < image.blocks.size());
        __builtin_prefetch(image.blocks[u32(entry)]);  // the program has since pushed it out of the cache
    }
    for (const u64 entry : payload) pipeline_.count(*image.blocks[u32(entry)], entry >> MP_COUNT_SHIFT);
}

void StreamReader::take_partial_count(const Image& image, u64 execution) {
    require(u32(execution) < image.blocks.size());
    const Block& block = *image.blocks[u32(execution)];
    const u64 completed = completed_by(execution);
    require(completed > 0 && completed <= block.length);
    const Block& part = pipeline_.code().slice(block, 0, completed);
    pipeline_.code_changed();
    pipeline_.count(part, 1);
}

void StreamReader::take_pages(std::span<const u64> payload, bool inherited) {
    require(payload[0] % 64 == 0 && payload[0] < u64{1} << (63 - MP_PAGE_SHIFT));
    for (size_t i = 1; i < payload.size(); i++)
        if (payload[i]) pipeline_.note_present_pages(payload[0] + 64 * (i - 1), payload[i], inherited);
}

}  // namespace mica
