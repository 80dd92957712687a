// One call of the kernel, from arrays in the order of its arguments.
#ifndef CSIM_CALL_H
#define CSIM_CALL_H

#include <iostream>
#include <sstream>
#include <vector>

#include "ert_kernel.h"

constexpr int BUFFERS = 9;

static_assert(sizeof(Word) == WORD_BYTES, "buffers are handed over as plain bytes");

#ifdef CSIM_WATCHES_BUS
using Buffer = csim::Bus;
#else
using Buffer = Word *;
#endif

inline void call_kernel(Buffer *b, uint32_t rounds) {
    ert_kernel(b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7], b[8], rounds);
}

#ifdef CSIM_WATCHES_BUS
// Throws std::runtime_error where the hardware would hang or stray.
inline void call_watched(Word *const *buffers, const uint64_t *words, csim::Traffic *traffic, uint32_t rounds) {
    std::vector<csim::Bus> buses;
    for (int i = 0; i < BUFFERS; i++) buses.emplace_back(buffers[i], words[i], BURST_WORDS, READS_IN_FLIGHT);
    // AMD's hls::stream only prints when it is read empty or left with data.
    struct Warnings : std::ostringstream {
        std::streambuf *console = std::cout.rdbuf(rdbuf());
        ~Warnings() { std::cout.rdbuf(console); }
    } warnings;
    call_kernel(buses.data(), rounds);
    if (!warnings.str().empty()) throw std::runtime_error("a stream was read empty or left with data");
    for (int i = 0; i < BUFFERS; i++) {
        if (!buses[i].is_idle()) throw std::runtime_error("a burst was left unfinished");
        traffic[i] = buses[i].traffic;
    }
}
#endif

#endif
