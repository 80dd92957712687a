// Slides a separable filter of five by five over a picture that streams past in runs of pixels.
// Beyond its edges the picture is mirrored.
#ifndef ERT_WINDOW_H
#define ERT_WINDOW_H

#include <hls_stream.h>

#include "types.h"

constexpr int TAPS = 5;

// Every row is ROW_WORDS runs.
template <class T, int SIZE = WORD_BYTES>
struct Run {
    T at[SIZE];
};

// A Filter has the types In, Between and Out, and the functions `down` and `across`, which each
// take TAPS values. A run takes CYCLES, and the output lags the input by two rows and a run.
template <class Filter, int ROWS, int CYCLES, int SIZE>
static void slide(hls::stream<Run<typename Filter::In, SIZE>> &in,
                  hls::stream<Run<typename Filter::Out, SIZE>> &out) {
    static_assert(SIZE >= TAPS / 2, "a pixel's neighbours lie in the runs beside its own");
    Run<typename Filter::In, SIZE> above[TAPS - 1][ROW_WORDS];
    // A shallow RAM for each earlier row, as wide as a run.
#pragma HLS ARRAY_PARTITION variable = above complete dim = 1
#pragma HLS AGGREGATE variable = above
#pragma HLS BIND_STORAGE variable = above type = ram_s2p impl = lutram
    typename Filter::Between runs[3 * SIZE] = {};
    // Registers: the run that goes out next, between its neighbours.
#pragma HLS ARRAY_PARTITION variable = runs complete
    int row = -2, column = 0;
slide:
    for (int step = 0; step <= (ROWS + 2) * ROW_WORDS; step++) {
        // A column of the RAMs is read again only a whole row later.
#pragma HLS PIPELINE II = CYCLES
#pragma HLS DEPENDENCE variable = above inter RAW distance = ROW_WORDS true
        Run<typename Filter::In, SIZE> rows[TAPS];
#pragma HLS ARRAY_PARTITION variable = rows complete
        for (int tap = 0; tap < TAPS - 1; tap++) rows[tap] = above[tap][column];
        if (row < ROWS - 2) {
            rows[4] = in.read();
        } else {
            rows[4] = row == ROWS - 2 ? rows[2] : rows[0];
        }
        for (int tap = 0; tap < TAPS - 1; tap++) above[tap][column] = rows[tap + 1];
        if (row == 0) rows[0] = rows[4], rows[1] = rows[3];
        if (row == 1) rows[0] = rows[2];

        for (int i = 0; i < 2 * SIZE; i++) runs[i] = runs[i + SIZE];
        for (int i = 0; i < SIZE; i++) {
            typename Filter::In taps[TAPS];
#pragma HLS ARRAY_PARTITION variable = taps complete
            for (int tap = 0; tap < TAPS; tap++) taps[tap] = rows[tap].at[i];
            runs[2 * SIZE + i] = Filter::down(taps);
        }
        Run<typename Filter::Out, SIZE> filtered;
        for (int i = 0; i < SIZE; i++) {
            typename Filter::Between taps[TAPS];
#pragma HLS ARRAY_PARTITION variable = taps complete
            for (int tap = 0; tap < TAPS; tap++) {
                const int x = i + tap - TAPS / 2;
                taps[tap] = runs[SIZE + x];
                if (x < 0 && column == 1) taps[tap] = runs[SIZE - x];
                if (x >= SIZE && column == 0) taps[tap] = runs[3 * SIZE - 2 - x];
            }
            filtered.at[i] = Filter::across(taps);
        }
        if (step > 2 * ROW_WORDS) out.write(filtered);
        if (++column == ROW_WORDS) column = 0, row++;
    }
}

#endif
