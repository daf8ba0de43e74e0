// The reading side of the shared memory: hands out the writers' chunks in order.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "../stream/layout.h"
#include "containers.h"

namespace mica {

struct Chunk {
    u32 image, thread;
    bool paused;
    u64 tick;  // when it was submitted; 0 if it never was
    std::span<const u64> words;
};

// One thread must make, use and close a channel: writers stop when that thread is gone.
class Channel {
public:
    // It returns the answer if the chunk asks for an order.
    using Consumer = std::function<std::optional<MpOrder>(const Chunk&)>;

    Channel();
    ~Channel() { close(); }
    Channel(const Channel&) = delete;

    // Any process of this user can open it, whatever descriptors it has closed.
    std::string path() const;
    // Consumes the chunks that are ready, and says whether there were any.
    bool read(const Consumer& consume);
    void wait(int milliseconds);
    // Consumes what the dead writers of an image had not submitted.
    void salvage(u32 image, const Consumer& consume);
    bool starved() const;
    // Call before any writer starts.
    void want_counts() { stream_->wants_counts = 1; }
    void set_paused(bool paused);
    // What a process is called while it waits for the start of this image to be read.
    std::string starting_name(u32 image) const;
    // Makes any remaining writer kill itself. Nothing else may be called afterwards.
    void close();

private:
    u32 chunks_ever_used() const;
    void hand_over(u32 index, const Consumer& consume);
    void publish_progress(u32 consumed);

    int file_;
    MpStream* stream_;
    u32 seen_ = 0;  // the next sequence number when `read` last began
};

}  // namespace mica
