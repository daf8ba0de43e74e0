#include "stream_reader.h"

#include <chrono>
#include <cstring>

namespace mica {
namespace {

static_assert(Pipeline::inactive == MP_INACTIVE);

std::string text_of(std::span<const u64> words) {
    const char* text = reinterpret_cast<const char*>(words.data());
    return {text, strnlen(text, words.size_bytes())};
}

bool uses_every_word(const Block& block) {
    const std::span accesses(block.accesses, block.access_count);
    for (u64 word = 0; word < block.words; word++)
        if (std::ranges::find(accesses, word, &Access::address) == accesses.end()) return false;
    return true;
}

// Stands for the process of an image until, or unless, it is found.
Process unknown_process(u32 image) { return {0, image}; }

}  // namespace

StreamReader::StreamReader(Pipeline& pipeline, DecoderFinder find_decoder, CallKindsFinder find_call_kinds)
    : pipeline_(pipeline), find_decoder_(std::move(find_decoder)), find_call_kinds_(std::move(find_call_kinds)) {
    if (pipeline.gives_orders()) channel_.want_counts();
}

void StreamReader::pump(int milliseconds, int idle_milliseconds) {
    auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
    const u32 known_processes = processes_;
    do {
        if (read_ready_chunks()) continue;
        channel_.wait(idle_milliseconds);
        if (!read_ready_chunks()) return pipeline_.idle();
    } while (processes_ == known_processes && std::chrono::steady_clock::now() < deadline);
}

bool StreamReader::read_ready_chunks() {
    return channel_.read([this](const Chunk& chunk) { return consume(chunk); });
}

std::vector<Process> StreamReader::live_processes() const {
    std::vector<Process> processes;
    for (auto [process, image] : image_by_process_) processes.push_back(process);
    return processes;
}

void StreamReader::process_died(Process process) {
    read_ready_chunks();
    const auto entry = image_by_process_.extract(process);
    if (!entry) return;
    report_ending(images_.at(entry.mapped()));
    end_image(entry.mapped());
}

void StreamReader::report_ending(const Image& image) {
    if (image.exited) return;
    if (image.unfollowed) incidents_.push_back(*image.unfollowed);
    else if (channel_.starved()) incidents_.push_back({"starved", image.program});
    else incidents_.push_back({image.in_pid_namespace ? "killed_in_namespace" : "killed", image.program});
}

std::vector<Incident> StreamReader::take_incidents() {
    for (const Block* instruction : observed_.take_disagreements())
        incidents_.push_back({"disagreement", pipeline_.code().files()[instruction->file].path, instruction->offset});
    return std::exchange(incidents_, {});
}

std::optional<MpOrder> StreamReader::consume(const Chunk& chunk) {
    WriterState writer{chunk.thread, chunk.paused};
    for (const u64 *at = chunk.words.data(), *end = at + chunk.words.size(); at < end;) {
        const unsigned kind = *at >> MP_KIND_SHIFT;
        if (kind != MP_EXECUTE && kind != MP_OBSERVED) {
            const size_t words = u32(*at++);
            require(words > 0 && words <= size_t(end - at));
            handle(chunk.image, writer, kind, {at, words});
            at += words;
        } else {
            auto image = images_.find(chunk.image);
            require(image != images_.end());
            LiveThread& thread = select_to_execute(image->second, writer);
            if (kind == MP_EXECUTE) at = execute(image->second, thread, at, end);
            else at = observed_.execute(image->second.blocks, thread.repeats, at, end);
        }
    }
    if (const auto image = images_.find(chunk.image); image != images_.end()) {
        image->second.tick = std::max(image->second.tick, chunk.tick);
        note_progress(image->second, writer.thread);
    }
    return writer.order;
}

// Runs execution records up to the first record of another kind.
const u64* StreamReader::execute(Image& image, LiveThread& thread, const u64* at, const u64* end) {
    const std::span<const Block* const> blocks = image.blocks;
    bool repeating = thread.repeats.open();
    while (at < end && *at >> MP_KIND_SHIFT == MP_EXECUTE) {
        if (!repeating) {
            const u64* const before = at;
            at = execute_whole_blocks(image, at, end);
            if (at != before) continue;
        }
        const u64 header = *at++;
        require(u32(header) < blocks.size());
        const Block* block = blocks[u32(header)];
        if (u8 completed = header >> MP_COMPLETED_SHIFT; completed != block->length) [[unlikely]] {
            require(completed < block->length);
            if (!completed) continue;
            block = &pipeline_.code().slice(*block, 0, completed);
            pipeline_.code_changed();
        }
        require(block->words <= end - at);
        if (block->repeats | repeating) [[unlikely]] {
            if (!thread.repeats.continues_with(*block)) thread.repeats.close(pipeline_);
            repeating = block->repeats;
        }
        if (repeating) [[unlikely]]
            iterate(thread, *block, at);
        else pipeline_.execute(*block, at, header & MP_TAKEN);
        at += block->words;
    }
    return at;
}

void StreamReader::iterate(LiveThread& thread, const Block& block, const u64* words) {
    require(block.forms[block.length - 1]->words <= Repeats::max_words);
    if (block.length == 1) return thread.repeats.iterate(block, words);
    RepeatParts& parts = repeat_parts_[block.id];
    if (!parts.head) {
        parts = {&pipeline_.code().slice(block, 0, block.length - 1),
                 &pipeline_.code().slice(block, block.length - 1, block.length)};
        pipeline_.code_changed();
    }
    pipeline_.execute(*parts.head, words, false);
    thread.repeats.iterate(*parts.instruction, words + parts.head->words);
}

void StreamReader::handle(u32 image_id, WriterState& writer, unsigned kind, std::span<const u64> payload) {
    if (kind == MP_START) return start(image_id, payload);
    auto found = images_.find(image_id);
    require(found != images_.end());
    Image& image = found->second;
    const u32 thread = writer.thread;
    switch (kind) {
    case MP_FILE: image.file = pipeline_.code().file_id(text_of(payload)); break;
    case MP_DEFINE: define(image, payload); break;
    case MP_THREAD:
        note_progress(image, thread);
        writer.thread = payload[0];
        break;
    case MP_PAUSE: writer.paused = payload[0]; break;
    case MP_THREAD_END: end_thread(image, thread); break;
    case MP_FORK: prepare_child(image, thread, payload[0]); break;
    case MP_CHILD: {
        const auto child = images_.find(image.last_fork[thread]);
        if (child != images_.end() && !child->second.started)
            image_by_process_[unknown_process(child->first)] = child->first;
        break;
    }
    case MP_SIGNAL: select(image, thread).repeats.interrupt(payload[0], pipeline_); break;
    case MP_UNSUPPORTED:
        require(payload.size() == 4);
        image.unsupported = Incident{
            .kind = "unsupported",
            .path = pipeline_.code().files()[image.file].path,
            .number = payload[1],
            .code = {reinterpret_cast<const char*>(&payload[2]), MP_MAX_INSTRUCTION_BYTES},
        };
        incidents_.push_back(*image.unsupported);
        break;
    case MP_NO_RECOVERY:
        require(image.unsupported.has_value());
        incidents_.push_back(*image.unsupported);
        incidents_.back().kind = "fatal_instruction";
        break;
    case MP_UNFOLLOWED: image.unfollowed = Incident{"unfollowed", text_of(payload)}; break;
    case MP_SANDBOXED: image.unfollowed = Incident{"sandboxed", text_of(payload)}; break;
    case MP_INPUT:
        require(payload.size() == 4);
        inputs_.insert({payload[0], payload[1], payload[2], payload[3]});
        break;
    case MP_EXIT:
        image.exited = true;
        image.unfollowed.reset();
        break;
    case MP_LIMIT: incidents_.push_back({text_of(payload.subspan(1)), image.program, payload[0]}); break;
    case MP_REPEAT: repeat(image, select_to_execute(image, writer), payload); break;
    case MP_CALL_STARTS: call_starts(image, select(image, thread), payload); break;
    case MP_SYSTEM_CALL: system_call(image, select_to_execute(image, writer), payload); break;
    case MP_ASK:
    case MP_COUNTS:
    case MP_COUNT_PART:
    case MP_PAGES:
    case MP_INHERITED_PAGES: handle_counting(image, writer, kind, payload); break;
    default: require(false);
    }
}

// `payload` is that of an MP_REPEAT record.
void StreamReader::repeat(Image& image, LiveThread& thread, std::span<const u64> payload) {
    constexpr u64 widest_range = u64{1} << 40;  // bytes: more than any machine has, so only damage can exceed it
    require(u32(payload[0]) < image.blocks.size());
    const Block& block = *image.blocks[u32(payload[0])];
    require(block.length == 1 && block.words <= Repeats::max_words && payload.size() == 1u + 2 * block.words);
    const std::span<const u64> ends = payload.subspan(1);
    for (size_t i = 0; i < ends.size(); i += 2)
        require(std::max(ends[i], ends[i + 1]) - std::min(ends[i], ends[i + 1]) < widest_range);
    require(block.repeats);
    thread.repeats.iterate_between(block, ends.data(), completed_by(payload[0]), pipeline_);
}

// `payload` is that of an MP_CALL_STARTS record.
void StreamReader::call_starts(Image& image, LiveThread& thread, std::span<const u64> payload) {
    require(payload.size() == 2);
    image.tick = std::max(image.tick, payload[0]);
    const u64 position = std::max(pipeline_.position_of(*thread.thread), thread.asked_at + u32(payload[1]));
    wait_log_.call_starts(thread.trail, payload[0], position, pipeline_.executed());
}

// `payload` is that of an MP_SYSTEM_CALL record.
void StreamReader::system_call(Image& image, LiveThread& thread, std::span<const u64> payload) {
    require(payload.size() == MP_SYSTEM_CALL_WORDS);
    const SystemCall call{
        .kind = payload[0] < call_kinds_.size() ? call_kinds_[payload[0]] : u8{0},
        .arguments = {payload[1], payload[2], payload[3], payload[4]},
        .result = std::int64_t(payload[5]),
        .file_mode = payload[6],
    };
    const u64 inode = payload[7], tick = payload[8];
    pipeline_.system_call(call);
    image.tick = std::max(image.tick, tick);
    wait_log_.call_returns(thread.trail, call, tick, inode);
}

void StreamReader::note_progress(Image& image, u32 thread) {
    const auto found = image.threads.find(thread);
    if (found == image.threads.end()) return;
    LiveThread& live = found->second;
    wait_log_.has_run(live.trail, image.tick + 1, pipeline_.position_of(*live.thread), pipeline_.executed());
}

// `payload` is that of an MP_DEFINE record.
void StreamReader::define(Image& image, std::span<const u64> payload) {
    require(payload[0] == image.blocks.size());
    const Block& block = definitions_->define(payload, image.file);
    image.blocks.push_back(&block);
    image.shapes.ensure(image.blocks.size());
    image.shapes[payload[0]] = {
        .record_words = u16(1 + block.words),
        .length = block.repeats || block.irregular || !uses_every_word(block) ? never_whole : u16{block.length},
        .id = block.id,
        .appendable = Appendable(block),
    };
    pipeline_.code_changed();
}

void StreamReader::prepare_child(Image& parent, u32 thread, u32 child_id) {
    parent.last_fork[thread] = child_id;
    Image& child = images_[child_id];
    child.forked = true;
    child.parent = parent.process;
    child.program = parent.program;
    child.file = parent.file;
    child.blocks = parent.blocks;
    child.shapes.ensure(parent.blocks.size());
    std::copy_n(parent.shapes.data(), parent.blocks.size(), child.shapes.data());
    child.address_space = pipeline_.forked_address_space(*parent.address_space);
}

void StreamReader::declare_isa(const std::string& isa) {
    require(!isa.empty() && isa.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == isa.npos);
    pipeline_.declare_isa(isa);
    if (definitions_) return;
    definitions_.emplace(pipeline_.code(), find_decoder_(isa));
    call_kinds_ = find_call_kinds_(isa);
}

// `payload` is that of an MP_START record.
void StreamReader::start(u32 image_id, std::span<const u64> payload) {
    require(payload.size() > 1 + MP_ISA_WORDS);
    require(!images_.contains(image_id) || !images_.at(image_id).started);
    const int reported_pid = payload[0];
    declare_isa(text_of(payload.subspan(1, MP_ISA_WORDS)));

    Image& image = images_[image_id];
    image.started = true;
    image.pid = reported_pid;
    image.program = text_of(payload.subspan(1 + MP_ISA_WORDS));
    if (!image.address_space) image.address_space = pipeline_.new_address_space();
    const auto process = find_process_named(channel_.starting_name(image_id), reported_pid);
    image.in_pid_namespace = process && process->pid != reported_pid;
    image_by_process_.erase(unknown_process(image_id));
    const u32 previous_id = std::exchange(image_by_process_[process.value_or(unknown_process(image_id))], image_id);
    const bool follows_exec = previous_id && !image.forked;
    if (follows_exec) {
        const Image& previous = images_.at(previous_id);
        image.process = previous.process;
        image.parent = previous.parent;
        image.next_thread = previous.next_thread;
        image.address_space->in_region = previous.address_space->in_region;
    } else {
        image.process = processes_++;
    }
    if (previous_id) end_image(previous_id);
    select(image, 0);
}

// Makes the thread the pipeline's current one, and creates it if it is new.
StreamReader::LiveThread& StreamReader::select(Image& image, u32 thread) {
    LiveThread& live = image.threads[thread];
    if (!live.thread) {
        live.thread = pipeline_.new_thread(image.address_space);
        live.trail = {.stream = live.thread->stream, .pid = image.pid, .is_first = thread == 0};
        if (thread != 0) live.thread->start = KernelEvent("started_threads");
        else if (image.forked) live.thread->start = KernelEvent("started_processes");
        else live.thread->start = KernelEvent("started_programs");
        pids_.insert(image.pid);
        streams_.push_back({
            .process = image.process,
            .thread = thread == 0 ? 0 : image.next_thread++,
            .parent = image.parent,
            .forked = image.forked,
            .program = image.program,
        });
    }
    pipeline_.switch_to(live.thread.get());
    return live;
}

// A thread takes its writer's state whenever it runs. So one MP_PAUSE serves all the threads of a writer, new ones too.
StreamReader::LiveThread& StreamReader::select_to_execute(Image& image, WriterState writer) {
    LiveThread& live = select(image, writer.thread);
    pipeline_.set_paused(writer.paused);
    return live;
}

void StreamReader::end_thread(Image& image, u32 thread) {
    if (!image.threads.contains(thread)) return;
    LiveThread& live = select(image, thread);
    live.repeats.close(pipeline_);
    pipeline_.end_thread(*live.thread);
    wait_log_.ends(live.trail, image.tick + 1, live.thread->position);
    image.threads.erase(thread);
}

void StreamReader::end_image(u32 image_id) {
    channel_.salvage(image_id, [this](const Chunk& chunk) { return consume(chunk); });
    Image& image = images_.at(image_id);
    while (!image.threads.empty()) end_thread(image, image.threads.begin()->first);
    if (image.address_space) pipeline_.end_address_space(*image.address_space);
    images_.erase(image_id);
}

}  // namespace mica
