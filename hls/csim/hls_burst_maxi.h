// Stands in for Vitis HLS's class of the same name, which AMD's open headers lack. It also counts
// the traffic, and throws on whatever would hang or corrupt a real bus.
#ifndef CSIM_BURST_MAXI_H
#define CSIM_BURST_MAXI_H
#define CSIM_WATCHES_BUS

#include <stddef.h>
#include <stdint.h>

#include <algorithm>
#include <deque>
#include <stdexcept>

namespace csim {

struct Traffic {
    uint64_t requests, bursts, beats, singles;
};

// One buffer as the kernel's AXI adapter sees it. It starts on a page boundary.
class Bus {
public:
    Bus(void *memory, size_t words, size_t burst_words, size_t reads_in_flight)
        : memory_(memory), words_(words), burst_words_(burst_words), reads_in_flight_(reads_in_flight) {}

    Traffic traffic = {};

    bool is_idle() const { return reads_.empty() && writes_.empty() && responses_due_ == 0; }

    void request(bool is_write, size_t first, size_t count, size_t word_bytes) {
        require(count > 0, "an empty burst");
        require(first + count <= words_, "a burst beyond the end of its buffer");
        require(reads_.size() < reads_in_flight_, "more reads in flight than the adapter holds");
        (is_write ? writes_ : reads_).push_back({first, first + count});
        traffic.requests++;
        traffic.beats += count;
        traffic.singles += count == 1;
        const size_t page_words = 4096 / word_bytes;  // no AXI burst crosses 4 KiB
        for (size_t at = first; at < first + count; traffic.bursts++) {
            at += std::min(burst_words_, page_words - at % page_words);
        }
    }

    template <typename T>
    T &next(bool is_write) {
        std::deque<Span> &spans = is_write ? writes_ : reads_;
        require(!spans.empty(), "a beat that was never requested");
        T &word = static_cast<T *>(memory_)[spans.front().next++];
        if (spans.front().next == spans.front().end) {
            spans.pop_front();
            responses_due_ += is_write;
        }
        return word;
    }

    void respond() { require(responses_due_-- > 0, "a wait for a write that is not complete"); }

private:
    struct Span {
        size_t next, end;
    };

    static void require(bool condition, const char *fault) {
        if (!condition) throw std::runtime_error(fault);
    }

    void *memory_;
    size_t words_, burst_words_, reads_in_flight_;
    std::deque<Span> reads_, writes_;
    int responses_due_ = 0;
};

}  // namespace csim

namespace hls {

template <typename T>
class burst_maxi {
public:
    burst_maxi(csim::Bus &bus) : bus_(&bus) {}

    void read_request(size_t offset, unsigned length) { bus_->request(false, offset, length, sizeof(T)); }
    T read() { return bus_->next<T>(false); }
    void write_request(size_t offset, unsigned length) { bus_->request(true, offset, length, sizeof(T)); }
    void write(const T &value) { bus_->next<T>(true) = value; }
    void write_response() { bus_->respond(); }

private:
    csim::Bus *bus_;
};

}  // namespace hls

#endif
