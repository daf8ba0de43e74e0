// Follows a front end's records: which processes and threads exist, and what they execute.
#pragma once

#include <map>

#include "channel.h"
#include "definitions.h"
#include "observed.h"
#include "processes.h"
#include "repeats.h"
#include "wait_log.h"

namespace mica {

// Threads and processes are numbered in the order in which they first run. An exec keeps both
// numbers and starts a new stream.
struct StreamInfo {
    u32 process, thread;
    int parent;   // process, or -1
    bool forked;  // began as a copy of its parent, not with an exec
    std::string program;
};

struct Incident {
    std::string kind;  // capture/outcome.py puts each into words
    std::string path;
    u64 number = 0;      // an instruction's offset in its file, or what a limit says
    std::string code{};  // that instruction's bytes
};

// Gives the kind of each system call of an instruction set, by its number.
using CallKindsFinder = std::function<std::vector<u8>(const std::string& isa)>;

class StreamReader {
public:
    StreamReader(Pipeline& pipeline, DecoderFinder find_decoder, CallKindsFinder find_call_kinds);

    std::string path() const { return channel_.path(); }
    // Reads for about this long, until nothing has come for `idle_milliseconds`, or until there is a new process.
    void pump(int milliseconds, int idle_milliseconds);
    // A process that was not found in /proc, or has not started yet, has the id 0.
    std::vector<Process> live_processes() const;
    // Reads the last of what a dead process wrote.
    void process_died(Process process);
    // What runs while the analysis is paused is treated as code outside a region. Each writer follows at its next
    // system call, signal or chunk; what it has written by then keeps the old state.
    void set_paused(bool paused) { channel_.set_paused(paused); }
    void close() { channel_.close(); }

    const std::vector<StreamInfo>& streams() const { return streams_; }
    // Of every process so far, as it sees its own.
    const std::set<u64>& pids() const { return pids_; }
    std::vector<Incident> take_incidents();
    // The payloads of MP_INPUT records.
    const std::set<std::array<u64, 4>>& inputs() const { return inputs_; }
    const std::vector<WaitEvent>& wait_events() const { return wait_log_.events(); }

private:
    struct LiveThread {
        std::unique_ptr<Thread> thread;
        Repeats repeats;
        WaitLog::Trail trail;
        u64 asked_at = 0;  // its position at its last MP_ASK
    };
    // Where a record ends, in one load: finding the next header is what limits reading.
    struct Shape {
        u16 record_words;
        u16 length;  // the block's, or `never_whole` if it needs more than being counted and appended
        u32 id;
        Appendable appendable;
    };
    static constexpr u16 never_whole = 0x8000;  // no execution has completed so many instructions
    // A process between two execs.
    struct Image {
        u32 process = 0;
        u64 pid = 0;   // as the process itself sees it, and mostly its parent too
        u64 tick = 0;  // the latest that it has reported
        u32 next_thread = 1;
        int parent = -1;
        bool forked = false;
        bool started = false;  // a forked image exists before its MP_START
        bool in_pid_namespace = false;
        bool exited = false;
        std::string program;
        std::optional<Incident> unfollowed, unsupported;  // the last of each
        std::map<u32, u32> last_fork;                     // the child's image, by the thread that forked
        u32 file = 0;                                     // of the next definition
        std::vector<const Block*> blocks;                 // by the front end's id
        ZeroArray<Shape> shapes;                          // likewise; a vector would leave its old copies in memory
        std::shared_ptr<AddressSpace> address_space;
        std::map<u32, LiveThread> threads;
    };
    // What a writer has said of its coming records. Each chunk starts by saying it again.
    struct WriterState {
        u32 thread;
        bool paused;
        std::optional<MpOrder> order{};  // the answer, once it has asked
    };
    // A block that ends in a repeating instruction, in two.
    struct RepeatParts {
        const Block* head;
        const Block* instruction;
    };

    // The instructions that an execution completed. For any other kind of record it is more than a block can have.
    static u64 completed_by(u64 header) { return (header & ~MP_TAKEN) >> MP_COMPLETED_SHIFT; }

    bool read_ready_chunks();
    std::optional<MpOrder> consume(const Chunk& chunk);
    const u64* execute(Image& image, LiveThread& thread, const u64* at, const u64* end);
    void iterate(LiveThread& thread, const Block& block, const u64* words);
    void handle(u32 image_id, WriterState& writer, unsigned kind, std::span<const u64> payload);
    void repeat(Image& image, LiveThread& thread, std::span<const u64> payload);
    void call_starts(Image& image, LiveThread& thread, std::span<const u64> payload);
    void system_call(Image& image, LiveThread& thread, std::span<const u64> payload);
    void note_progress(Image& image, u32 thread);
    void start(u32 image_id, std::span<const u64> payload);
    void declare_isa(const std::string& isa);
    void define(Image& image, std::span<const u64> payload);
    void prepare_child(Image& parent, u32 thread, u32 child_id);
    void report_ending(const Image& image);
    LiveThread& select(Image& image, u32 thread);
    LiveThread& select_to_execute(Image& image, WriterState writer);
    void end_thread(Image& image, u32 thread);
    void end_image(u32 image_id);

    // whole_blocks.cpp has these.
    const u64* count_whole_blocks(const Image& image, const u64* at, const u64* end);
    const u64* append_whole_blocks(const Image& image, const u64* at, const u64* end);
    const u64* execute_whole_blocks(const Image& image, const u64* at, const u64* end);

    // counting_records.cpp has these.
    void handle_counting(Image& image, WriterState& writer, unsigned kind, std::span<const u64> payload);
    void take_counts(const Image& image, std::span<const u64> payload);
    void take_partial_count(const Image& image, u64 execution);
    void take_pages(std::span<const u64> payload, bool inherited);

    Pipeline& pipeline_;
    Channel channel_;
    ObservedRecords observed_{pipeline_};
    DecoderFinder find_decoder_;
    CallKindsFinder find_call_kinds_;
    std::optional<Definitions> definitions_;  // from the first MP_START on
    std::vector<u8> call_kinds_;              // likewise
    std::map<u32, Image> images_;
    std::map<Process, u32> image_by_process_;
    SparseTable<RepeatParts> repeat_parts_;  // by block id
    std::vector<StreamInfo> streams_;
    std::set<u64> pids_;
    std::vector<Incident> incidents_;
    std::set<std::array<u64, 4>> inputs_;
    WaitLog wait_log_;
    u32 processes_ = 0;
};

}  // namespace mica
