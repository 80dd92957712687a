// Whole bursts between the memory and the kernel's RAMs.
#ifndef ERT_TRANSFERS_H
#define ERT_TRANSFERS_H

#include "types.h"

constexpr int WORD_NUMBERS = WORD_BYTES / 4;  // of 32 bits
constexpr int MAX_ROUND_NUMBERS = LANES * (MAX_POINTS + 1);

template <int DEPTH>
static void load_summed(Port port, Offset first_word, Offset words, Word ram[DEPTH], Checksum &checksum) {
    port.read_request(first_word, words);
    Checksum sum = 0;
beats:
    for (Offset i = 0; i < words; i++) {
        // One beat per cycle, into a RAM as wide as the bus.
#pragma HLS PIPELINE II = 1
#pragma HLS LOOP_TRIPCOUNT min = 1 max = DEPTH
        const Word word = port.read();
        ram[i] = word;
        sum += checksum_of(word);
    }
    checksum = sum;
}

template <int DEPTH>
static void load(Port port, Offset first_word, Offset words, Word ram[DEPTH]) {
    Checksum unused;
    load_summed<DEPTH>(port, first_word, words, ram, unused);
}

// Every offset comes ready-made, since a dataflow region may hold nothing but calls.
static void load_stage(Port pairs_low, Port pairs_high, Port thresholds_low, Port thresholds_high,
                       Port pools, Offset first_pair, Offset pair_words, Offset first_tree,
                       Offset trees, Offset first_pool_word, Word pairs[HALVES][2 * HALF_TREES],
                       Word thresholds[HALVES][HALF_TREES], Word pool[POOL_WORDS], Checksum &pooled) {
    // Five ports fill five RAMs at once.
#pragma HLS DATAFLOW
    load<2 * HALF_TREES>(pairs_low, first_pair, pair_words, pairs[0]);
    load<2 * HALF_TREES>(pairs_high, first_pair, pair_words, pairs[1]);
    load<HALF_TREES>(thresholds_low, first_tree, trees, thresholds[0]);
    load<HALF_TREES>(thresholds_high, first_tree, trees, thresholds[1]);
    load_summed<POOL_WORDS>(pools, first_pool_word, POOL_WORDS, pool, pooled);
}

static fpga_round load_round(Port jobs, Count place, Report &report) {
    static_assert(sizeof(fpga_round) == FPGA_ROUND_WORDS * WORD_BYTES, "a round is whole words");
    Word words[FPGA_ROUND_WORDS];
#pragma HLS ARRAY_PARTITION variable = words complete
    Checksum sum;
    load_summed<FPGA_ROUND_WORDS>(jobs, place * FPGA_ROUND_WORDS, FPGA_ROUND_WORDS, words, sum);
    report.read += sum;
    uint32_t n[FPGA_ROUND_WORDS * WORD_NUMBERS];
#pragma HLS ARRAY_PARTITION variable = n complete
    for (int i = 0; i < FPGA_ROUND_WORDS * WORD_NUMBERS; i++) {
#pragma HLS UNROLL
        n[i] = Point(words[i / WORD_NUMBERS] >> 32 * (i % WORD_NUMBERS));
    }
    return {n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8], n[9], n[10], n[11]};
}

// Counts through the fish of a round, their starts, and the numbers of each.
struct Cursor {
    Count slot = 0, start = 0, number = 0;

    void advance(Count per_fish, Count numbers) {
#pragma HLS INLINE
        if (++number == numbers) number = 0, start++;
        if (start == per_fish) start = 0, slot++;
    }
};

static void load_shapes(Port jobs, const fpga_round &round, Point shapes[SLOTS][STARTS][MAX_POINTS],
                        int32_t verdicts[SLOTS][STARTS], Report &report) {
    const Count points = round.points, count = Count(round.fish) * Count(round.per_fish) * points;
    jobs.read_request(round.first_input_word, (count + WORD_NUMBERS - 1) / WORD_NUMBERS);
    Cursor at;
    Word word = 0;
points_in:
    for (Count i = 0; i < count; i++) {
        // One flat loop with a point per cycle, so that the burst does not pause between shapes.
#pragma HLS PIPELINE II = 1
#pragma HLS LOOP_TRIPCOUNT min = 1 max = MAX_ROUND_NUMBERS
        word = i % WORD_NUMBERS == 0 ? jobs.read() : Word(word >> 32);
        const Point point = word;
        shapes[at.slot][at.start][at.number] = point;
        verdicts[at.slot][at.start] = 0;
        report.read += point.to_uint();
        at.advance(round.per_fish, points);
    }
}

// Each shape's points and then its verdict. Returns the number of words.
static Count store_shapes(Port results, Offset first_word, const fpga_round &round,
                          const Point shapes[SLOTS][STARTS][MAX_POINTS],
                          const int32_t verdicts[SLOTS][STARTS], Report &report) {
    const Count points = round.points, count = Count(round.fish) * Count(round.per_fish) * (points + 1);
    const Count words = (count + WORD_NUMBERS - 1) / WORD_NUMBERS;
    results.write_request(first_word, words);
    Cursor at;
    Word word = 0;
points_out:
    for (Count i = 0; i < words * WORD_NUMBERS; i++) {
        // A number per cycle, as on the way in.
#pragma HLS PIPELINE II = 1
#pragma HLS LOOP_TRIPCOUNT min = 1 max = MAX_ROUND_NUMBERS
        Point number = 0;
        if (i < count) {
            number = at.number < points ? shapes[at.slot][at.start][at.number] : Point(verdicts[at.slot][at.start]);
        }
        report.written += number.to_uint();
        word = word >> 32 | Word(number) << 96;
        if (i % WORD_NUMBERS == WORD_NUMBERS - 1) results.write(word);
        at.advance(round.per_fish, points + 1);
    }
    results.write_response();
    return words;
}

static void store_report(Port results, const Report &report) {
    results.write_request(0, 1);
    results.write(Word(report.written) << 64 | Word(report.read) << 32 | Word(unsigned(report.status)));
    // ap_done must not rise before the memory has it.
    results.write_response();
}

#endif
