#include "channel.h"

#include <pthread.h>
#include <unistd.h>

#include <random>
#include <system_error>
#include <vector>

#include "../host/system_calls.h"

namespace mica {
namespace {

u32 load(const u32& word) { return __atomic_load_n(&word, __ATOMIC_SEQ_CST); }
void store(u32& word, u32 value) { __atomic_store_n(&word, value, __ATOMIC_SEQ_CST); }

pthread_mutex_t* reader_lock(MpStream* stream) {
    static_assert(sizeof(pthread_mutex_t) <= sizeof stream->reader_lock);
    return reinterpret_cast<pthread_mutex_t*>(&stream->reader_lock);
}

}  // namespace

// A memfd has no name in any file system, so nothing is left behind however the run ends.
Channel::Channel() : file_(memfd_create("mica-phase-stream", MFD_CLOEXEC)) {
    void* memory = MAP_FAILED;
    if (file_ >= 0 && ftruncate(file_, sizeof(MpStream)) == 0)
        memory = mmap(nullptr, sizeof(MpStream), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
    if (memory == MAP_FAILED) {
        std::system_error error(errno, std::generic_category(), "cannot create shared memory");
        if (file_ >= 0) ::close(file_);
        throw error;
    }
    stream_ = static_cast<MpStream*>(memory);
    stream_->magic = MP_MAGIC;
    std::random_device random;
    stream_->run = u64(random()) << 32 | random();
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(reader_lock(stream_), &attributes);
    pthread_mutexattr_destroy(&attributes);
    pthread_mutex_lock(reader_lock(stream_));
}

void Channel::close() {
    if (!stream_) return;
    pthread_mutex_unlock(reader_lock(stream_));
    mp_wake(&stream_->consumed);
    munmap(std::exchange(stream_, nullptr), sizeof(MpStream));
    ::close(file_);
}

std::string Channel::path() const { return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file_); }

bool Channel::starved() const { return load(stream_->starved); }

void Channel::set_paused(bool paused) { store(stream_->paused, paused); }

u32 Channel::chunks_ever_used() const { return std::min<u32>(load(stream_->chunks_ever_used), MP_CHUNKS); }

std::string Channel::starting_name(u32 image) const {
    char name[MP_NAME_BYTES];
    mp_starting_name(stream_, image, name);
    return name;
}

// If chunk A was submitted before chunk B, then A was ready before B got its number. So a scan that
// takes only numbers given out before it began cannot see B and miss A. Numbers may have gaps.
bool Channel::read(const Consumer& consume) {
    seen_ = load(stream_->submitted);
    struct Ready {
        int order;  // its sequence number minus `seen_`, which is right even when the numbers wrap
        u32 index;
        auto operator<=>(const Ready&) const = default;
    };
    std::vector<Ready> ready;
    for (u32 index = 0, end = chunks_ever_used(); index < end; index++) {
        if ((load(stream_->chunks[index].state) & MP_PHASE_MASK) != MP_READY) continue;
        const int order = int(stream_->chunks[index].sequence - seen_);
        if (order < 0) ready.push_back({order, index});
    }
    std::ranges::sort(ready);
    for (auto [order, index] : ready) {
        hand_over(index, consume);
        publish_progress(seen_ + order + 1);
    }
    if (ready.empty()) publish_progress(seen_);
    return !ready.empty();
}

// Writers are woken only when there is room for many chunks, to keep context switches rare.
void Channel::publish_progress(u32 consumed) {
    store(stream_->consumed, consumed);
    if (int(load(stream_->submitted) - consumed) <= MP_BACKLOG / 2 &&
        __atomic_exchange_n(&stream_->writers_asleep, 0, __ATOMIC_SEQ_CST))
        mp_wake(&stream_->consumed);
}

void Channel::wait(int milliseconds) {
    store(stream_->reader_asleep, 1);
    mp_sleep(&stream_->submitted, seen_, milliseconds);
}

void Channel::salvage(u32 image, const Consumer& consume) {
    for (u32 index = 0, end = chunks_ever_used(); index < end; index++)
        if (load(stream_->chunks[index].state) == mp_chunk_state(image, MP_WRITING)) hand_over(index, consume);
}

void Channel::hand_over(u32 index, const Consumer& consume) {
    MpChunk& chunk = stream_->chunks[index];
    size_t used = std::min<u32>(load(chunk.used), MP_CHUNK_WORDS);
    const u32 image = load(chunk.state) >> MP_PHASE_BITS;
    const std::optional<MpOrder> order = consume({
        .image = image,
        .thread = chunk.thread,
        .paused = chunk.paused != 0,
        .tick = std::exchange(chunk.tick, 0),
        .words = {reinterpret_cast<const u64*>(stream_->words[index]), used},
    });
    const bool awaited = __atomic_exchange_n(&chunk.awaited, 0, __ATOMIC_SEQ_CST);
    store(chunk.used, 0);
    const bool goes_back = order && awaited;
    if (goes_back) chunk.order = *order;
    store(chunk.state, goes_back ? mp_chunk_state(image, MP_WRITING) : 0);
    if (awaited) mp_wake(&chunk.state);
}

}  // namespace mica
