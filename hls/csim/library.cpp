// The kernel as a shared library, which edge_app/board/csim.py puts behind pynq.
#include <string>

#include "call.h"
#include "planes.h"

// Returns null, or what would have gone wrong on the bus.
extern "C" __attribute__((visibility("default"))) const char *ert_csim_run(
    Word *const *buffers, const uint64_t *words, csim::Traffic *traffic, uint32_t rounds) {
    static thread_local std::string fault;
    try {
        call_watched(buffers, words, traffic, rounds);
        return nullptr;
    } catch (const std::runtime_error &error) {
        return (fault = error.what()).c_str();
    }
}

// One patch's planes, which a call shows only through the pixels that its trees happen to compare.
extern "C" __attribute__((visibility("default"))) void ert_csim_planes(Word *grey, uint64_t *planes) {
    csim::Bus bus(grey, FPGA_GREY_WORDS, BURST_WORDS, READS_IN_FLIGHT);
    static PatchWord patches[SLOTS][PATCH_WORDS];
    Report report = {};
    make_planes(bus, 0, 0, patches, report);
    for (const PatchWord &word : patches[0]) *planes++ = word.low, *planes++ = word.high;
}
