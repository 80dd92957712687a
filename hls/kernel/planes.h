// A patch's three planes, as `planes` in edge_app/align/reference_patch.py makes and explains them.
//
// A pixel depends on the contrast up to 28 rows below it. So that its edges need not be kept for
// that long, the grey patch streams past twice:
//
//     read -> level -> edges -> average each cell -> blur -> what is usual there
//     read -> level -> edges -> relate to what is usual -> blur -> the slots' RAMs
#ifndef ERT_PLANES_H
#define ERT_PLANES_H

#include "window.h"

constexpr int CELL = 8;
constexpr int RUN_CELLS = WORD_BYTES / CELL;
constexpr int BANDS = ERT_PATCH_HEIGHT / CELL;
constexpr int CONTRAST_FLOOR = 48;
// A run gives a word to each plane, and a slot's RAM takes one word per cycle.
constexpr int PLANES_II = ERT_PLANES;

struct Edges {
    uint16_t level, along, across;
};
struct Usual {
    uint16_t level, along, across, spread;
};

#define EACH_TAP(part) taps[0] part, taps[1] part, taps[2] part, taps[3] part, taps[4] part

template <int MIDDLE, int NEAR, int FAR, int BITS = 0>
static uint32_t blur(uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e) {
#pragma HLS INLINE
    return (c * MIDDLE >> BITS) + ((b + d) * NEAR >> BITS) + ((a + e) * FAR >> BITS);
}

struct LevelFilter {
    using In = uint8_t;
    using Between = uint16_t;
    using Out = uint16_t;
    static Between down(const In taps[TAPS]) { return blur<114, 61, 10>(EACH_TAP()) >> 1; }
    static Out across(const Between taps[TAPS]) {
        return (blur<29152, 15724, 2468, 16>(EACH_TAP()) + 3) >> 2;
    }
};

struct EdgeFilter {
    using In = uint16_t;
    struct Between {
        int16_t level, smooth, rise;
    };
    using Out = Edges;
    static Between down(const In taps[TAPS]) {
        return {int16_t(taps[2]), int16_t(blur<2, 1, 0>(EACH_TAP())), int16_t(taps[3] - taps[1])};
    }
    static Out across(const Between taps[TAPS]) {
        const int dy = taps[1].rise + 2 * taps[2].rise + taps[3].rise;
        const int dx = taps[3].smooth - taps[1].smooth;
        return {uint16_t(taps[2].level), uint16_t(dy < 0 ? -dy : dy), uint16_t(dx < 0 ? -dx : dx)};
    }
};

struct CellFilter {
    using In = Edges;
    using Between = Edges;
    using Out = Usual;
    static Between down(const In taps[TAPS]) {
        return {uint16_t((blur<88, 62, 22>(EACH_TAP(.level)) + 128) >> 8),
                uint16_t((blur<88, 62, 22>(EACH_TAP(.along)) + 128) >> 8),
                uint16_t((blur<88, 62, 22>(EACH_TAP(.across)) + 128) >> 8)};
    }
    static Out across(const Between taps[TAPS]) {
        const uint32_t along = blur<88, 62, 22, 8>(EACH_TAP(.along)) + 1 + CONTRAST_FLOOR;
        const uint32_t across = blur<88, 62, 22, 8>(EACH_TAP(.across)) + 1 + CONTRAST_FLOOR;
        return {uint16_t(blur<88, 62, 22, 8>(EACH_TAP(.level)) + 1), uint16_t(3 * along >> 1),
                uint16_t(3 * across >> 1), uint16_t(115 * (along + across) >> 8)};
    }
};

// The level only passes through, as it is finished.
struct StrengthFilter {
    using In = Edges;
    using Between = Edges;
    struct Out {
        uint8_t planes[ERT_PLANES];
    };
    static Between down(const In taps[TAPS]) {
        return {taps[2].level, uint16_t(blur<48, 22, 2>(EACH_TAP(.along))),
                uint16_t(blur<31, 23, 10>(EACH_TAP(.across)))};
    }
    static uint8_t byte_of(uint32_t blurred) {
        const uint32_t strength = (blurred + 32) >> 6;
        return (strength < 255 ? strength : 255) - 128;
    }
    static Out across(const Between taps[TAPS]) {
        return {{uint8_t(taps[2].level), byte_of(blur<12762, 10218, 5246, 16>(EACH_TAP(.along))),
                 byte_of(blur<13948, 10376, 4270, 16>(EACH_TAP(.across)))}};
    }
};

template <int CYCLES>
static void read_grey(Port jobs, Offset first_word, hls::stream<Run<uint8_t>> &out, Checksum &checksum) {
    jobs.read_request(first_word, FPGA_GREY_WORDS);
    Checksum sum = 0;
grey:
    for (int i = 0; i < FPGA_GREY_WORDS; i++) {
#pragma HLS PIPELINE II = CYCLES
        const Word word = jobs.read();
        Run<uint8_t> run;
        unpack(word, run.at);
        out.write(run);
        sum += checksum_of(word);
    }
    checksum = sum;
}

static void average_cells(hls::stream<Run<Edges>> &in, hls::stream<Run<Edges, RUN_CELLS>> &out) {
    struct Totals {
        uint32_t level, along, across;
    };
    Run<Totals, RUN_CELLS> band[ROW_WORDS];
#pragma HLS AGGREGATE variable = band
#pragma HLS BIND_STORAGE variable = band type = ram_s2p impl = lutram
    int row = 0, column = 0;
cells:
    for (int step = 0; step < PLANE_WORDS; step++) {
        // A column of the RAM is read again only a whole row later.
#pragma HLS PIPELINE II = 1
#pragma HLS DEPENDENCE variable = band inter RAW distance = ROW_WORDS true
        const Run<Edges> run = in.read();
        Run<Totals, RUN_CELLS> totals = {};
        if (row % CELL != 0) totals = band[column];
        Run<Edges, RUN_CELLS> means;
        for (int cell = 0; cell < RUN_CELLS; cell++) {
            Totals &sum = totals.at[cell];
            for (int i = 0; i < CELL; i++) {
                const Edges pixel = run.at[CELL * cell + i];
                sum.level += (pixel.level + CELL / 2) / CELL;
                sum.along += (pixel.along + CELL / 2) / CELL;
                sum.across += (pixel.across + CELL / 2) / CELL;
            }
            means.at[cell] = {uint16_t((sum.level + CELL / 2) / CELL), uint16_t((sum.along + CELL / 2) / CELL),
                              uint16_t((sum.across + CELL / 2) / CELL)};
        }
        band[column] = totals;
        if (row % CELL == CELL - 1) out.write(means);
        if (++column == ROW_WORDS) column = 0, row++;
    }
}

static void keep_usual(hls::stream<Run<Usual, RUN_CELLS>> &in, Run<Usual, RUN_CELLS> usual[BANDS * ROW_WORDS]) {
keep:
    for (int i = 0; i < BANDS * ROW_WORDS; i++) {
#pragma HLS PIPELINE II = 1
        usual[i] = in.read();
    }
}

// `place` counts pixels from the middle of the first cell.
static Usual blend(Usual first, Usual second, int place) {
#pragma HLS INLINE
    const uint8_t rising = 2 * (place % CELL) + 1, falling = 2 * CELL - rising;
    const auto mix = [=](uint16_t a, uint16_t b) { return uint16_t((a * falling >> 4) + (b * rising >> 4) + 1); };
    return {mix(first.level, second.level), mix(first.along, second.along),
            mix(first.across, second.across), mix(first.spread, second.spread)};
}

// SCALE * part / (part + rest). Long division, since HLS would work out 32 bits for the few needed.
template <int SCALE, int BITS>
static uint16_t share_of(uint16_t part, uint16_t rest) {
#pragma HLS INLINE
    static_assert(SCALE <= 1 << BITS, "the share fits its bits");
    const uint32_t whole = part + rest;
    uint32_t left = SCALE * part;
    uint16_t share = 0;
    for (int bit = BITS - 1; bit >= 0; bit--) {
#pragma HLS UNROLL
        const bool fits = left >= whole << bit;
        left -= fits * whole << bit;
        share = share << 1 | fits;
    }
    return share;
}

static void relate(hls::stream<Run<Edges>> &in, const Run<Usual, RUN_CELLS> usual[BANDS * ROW_WORDS],
                   hls::stream<Run<Edges>> &out) {
    int row = 0, column = 0;
relate:
    for (int step = 0; step < PLANE_WORDS; step++) {
        // Six reads, through the two ports of `usual`.
#pragma HLS PIPELINE II = PLANES_II
        Usual cells[2][RUN_CELLS + 2];
#pragma HLS ARRAY_PARTITION variable = cells complete dim = 0
        for (int side = 0; side < 2; side++) {
            const int band = (row + CELL / 2) / CELL + side - 1;
            const int at = (band < 0 ? 0 : band < BANDS ? band : BANDS - 1) * ROW_WORDS + column;
            const Run<Usual, RUN_CELLS> own = usual[at];
            cells[side][0] = column == 0 ? own.at[0] : usual[at - 1].at[1];
            cells[side][1] = own.at[0];
            cells[side][2] = own.at[1];
            cells[side][3] = column == ROW_WORDS - 1 ? own.at[1] : usual[at + 1].at[0];
        }
        Run<Edges> run = in.read();
        for (int i = 0; i < WORD_BYTES; i++) {
            const int x = i + CELL / 2, cell = x / CELL;
            const Usual here = blend(blend(cells[0][cell], cells[0][cell + 1], x),
                                     blend(cells[1][cell], cells[1][cell + 1], x), row + CELL / 2);
            const Edges pixel = run.at[i];
            const int detail = pixel.level - here.level;
            const uint16_t size = share_of<128, 7>(detail < 0 ? -detail : detail, here.spread);
            run.at[i] = {uint8_t(detail < 0 ? -size : size), share_of<330, 9>(pixel.along, here.along),
                         share_of<330, 9>(pixel.across, here.across)};
        }
        out.write(run);
        if (++column == ROW_WORDS) column = 0, row++;
    }
}

// Into this slot and every later one.
static void keep_planes(hls::stream<Run<StrengthFilter::Out>> &in, Count first_slot,
                        PatchWord patches[SLOTS][PATCH_WORDS]) {
keep:
    for (int at = 0; at < PLANE_WORDS; at++) {
#pragma HLS PIPELINE II = PLANES_II
        const Run<StrengthFilter::Out> run = in.read();
        for (int plane = 0; plane < ERT_PLANES; plane++) {
            PatchWord word = {};
            for (int i = 0; i < WORD_BYTES / 2; i++) {
                word.low |= uint64_t(run.at[i].planes[plane]) << 8 * i;
                word.high |= uint64_t(run.at[i + WORD_BYTES / 2].planes[plane]) << 8 * i;
            }
            word.parity = parity_of<64>(word.low ^ word.high);
            for (int slot = 0; slot < SLOTS; slot++) {
                if (slot >= first_slot) patches[slot][plane * PLANE_WORDS + at] = word;
            }
        }
    }
}

static void find_usual(Port jobs, Offset first_word, Run<Usual, RUN_CELLS> usual[BANDS * ROW_WORDS],
                       Checksum &checksum) {
    // As fast as the port, and each process has one stream in and one out, so none can deadlock.
#pragma HLS DATAFLOW
    hls::stream<Run<uint8_t>> greys("greys");
    hls::stream<Run<uint16_t>> levels("levels");
    hls::stream<Run<Edges>> edges("edges");
    hls::stream<Run<Edges, RUN_CELLS>> cells("cells");
    hls::stream<Run<Usual, RUN_CELLS>> blurred("blurred");
    read_grey<1>(jobs, first_word, greys, checksum);
    slide<LevelFilter, ERT_PATCH_HEIGHT, 1>(greys, levels);
    slide<EdgeFilter, ERT_PATCH_HEIGHT, 1>(levels, edges);
    average_cells(edges, cells);
    slide<CellFilter, BANDS, 1>(cells, blurred);
    keep_usual(blurred, usual);
}

static void fill_slots(Port jobs, Offset first_word, const Run<Usual, RUN_CELLS> usual[BANDS * ROW_WORDS],
                       Count first_slot, PatchWord patches[SLOTS][PATCH_WORDS], Checksum &checksum) {
    // As fast as the slots' RAMs, which lets three pixels share each multiplier.
#pragma HLS DATAFLOW
    hls::stream<Run<uint8_t>> greys("greys");
    hls::stream<Run<uint16_t>> levels("levels");
    hls::stream<Run<Edges>> edges("edges"), related("related");
    hls::stream<Run<StrengthFilter::Out>> planes("planes");
    read_grey<PLANES_II>(jobs, first_word, greys, checksum);
    slide<LevelFilter, ERT_PATCH_HEIGHT, PLANES_II>(greys, levels);
    slide<EdgeFilter, ERT_PATCH_HEIGHT, PLANES_II>(levels, edges);
    relate(edges, usual, related);
    slide<StrengthFilter, ERT_PATCH_HEIGHT, PLANES_II>(related, planes);
    keep_planes(planes, first_slot, patches);
}

static void make_planes(Port jobs, Offset first_word, Count first_slot,
                        PatchWord patches[SLOTS][PATCH_WORDS], Report &report) {
    Run<Usual, RUN_CELLS> usual[BANDS * ROW_WORDS];
#pragma HLS AGGREGATE variable = usual
#pragma HLS BIND_STORAGE variable = usual type = ram_2p impl = bram
    Checksum first, second;
    find_usual(jobs, first_word, usual, first);
    fill_slots(jobs, first_word, usual, first_slot, patches, second);
    report.read += first;
    if (second != first) report.status = FPGA_BAD_GREY;
}

#endif
