// Runs the kernel on each case that cases.py wrote and compares `results` with the NumPy
// reference's. The same file serves g++, and Vitis's csim and cosim.
//
//     testbench [--cosim] CASE...
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>

#include "csim/call.h"

constexpr int LEAVES_LOW = 4, LEAVES_HIGH = 5, RESULTS = BUFFERS - 1;

struct Case {
    uint32_t rounds;
    std::vector<Word> buffers[BUFFERS];  // with what `results` should hold in its place
};

static Case read_case(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    const auto read = [&](void *to, size_t bytes) {
        if (!file.read(static_cast<char *>(to), bytes)) throw std::runtime_error("cannot read the case");
    };
    Case loaded;
    read(&loaded.rounds, sizeof loaded.rounds);
    for (std::vector<Word> &buffer : loaded.buffers) {
        uint32_t words;
        read(&words, sizeof words);
        buffer.resize(words);
        read(buffer.data(), words * sizeof(Word));
    }
    return loaded;
}

// Co-simulation copies each buffer at the depth of its pragma. Returns whether the case fits.
static bool pad_for_cosim(Case &test) {
    for (int i = 0; i < BUFFERS; i++) {
        const size_t depth = i == LEAVES_LOW || i == LEAVES_HIGH ? COSIM_LEAF_WORDS : COSIM_WORDS;
        if (test.buffers[i].size() > depth) return false;
        test.buffers[i].resize(depth, 0);
    }
    return true;
}

static void run_case(Case &test) {
    const std::vector<Word> expected = test.buffers[RESULTS];
    test.buffers[RESULTS].assign(expected.size(), 0);
    Word *buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) buffers[i] = test.buffers[i].data();
#ifdef CSIM_WATCHES_BUS
    uint64_t words[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) words[i] = test.buffers[i].size();
    csim::Traffic traffic[BUFFERS];
    call_watched(buffers, words, traffic, test.rounds);
#else
    call_kernel(buffers, test.rounds);
#endif
    for (size_t i = 0; i < expected.size(); i++) {
        if (buffers[RESULTS][i] != expected[i]) {
            throw std::runtime_error("word " + std::to_string(i) + " is " + buffers[RESULTS][i].to_string(16) +
                                     ", not " + expected[i].to_string(16));
        }
    }
}

int main(int argc, char **argv) {
    const bool is_cosim = argc > 1 && std::string(argv[1]) == "--cosim";
    int passed = 0, failed = 0;
    for (int i = 1 + is_cosim; i < argc; i++) {
        try {
            Case test = read_case(argv[i]);
            if (is_cosim && !pad_for_cosim(test)) {
                std::printf("too large to co-simulate: %s\n", argv[i]);
                continue;
            }
            run_case(test);
            passed++;
        } catch (const std::runtime_error &error) {
            std::printf("FAILED %s: %s\n", argv[i], error.what());
            failed++;
        }
    }
    std::printf("testbench: %d passed, %d failed\n", passed, failed);
    return failed || !passed;
}
