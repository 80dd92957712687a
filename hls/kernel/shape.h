// What a stage does to the shapes before and after the trees: fit, sample, and move or judge. The
// slots keep step, so each function takes one start of every fish.
#ifndef ERT_SHAPE_H
#define ERT_SHAPE_H

#include "types.h"

using Short = ap_int<16>;
using Turned = ap_int<20>;  // a Short times a scale of at most 4, turned

struct Turn {
    Short cos, sin;
};

template <int BITS, int WIDTH>
static ap_int<WIDTH - BITS + 1> round_shift(ap_int<WIDTH> value) {
#pragma HLS INLINE
    return (value + ap_int<BITS + 1>(1 << (BITS - 1))) >> BITS;
}

template <int LOW, int HIGH, int WIDTH>
static Short clamp(ap_int<WIDTH> value) {
#pragma HLS INLINE
    return value < LOW ? Short(LOW) : value > HIGH ? Short(HIGH) : Short(value);
}

template <int WIDTH>
static Short clamp_coordinate(ap_int<WIDTH> value) {
#pragma HLS INLINE
    return clamp<-ERT_COORDINATE_LIMIT, ERT_COORDINATE_LIMIT, WIDTH>(value);
}

static Short x_of(Point point) { return point.range(15, 0); }
static Short y_of(Point point) { return point.range(31, 16); }

static Turned turned_x(Turn turn, Short x, Short y) {
#pragma HLS INLINE
    return round_shift<ERT_TURN_BITS, 33>(turn.cos * x - turn.sin * y);
}

static Turned turned_y(Turn turn, Short x, Short y) {
#pragma HLS INLINE
    return round_shift<ERT_TURN_BITS, 33>(turn.sin * x + turn.cos * y);
}

static void fit_turns(const Word mean[MAX_POINTS], const Point shapes[SLOTS][STARTS][MAX_POINTS],
                      Count fish, Count start, Count points, Turn turns[SLOTS][STARTS]) {
    constexpr int DOT_BITS = 56;  // 64 products of 17 by 32 bits
    constexpr int SHIFT = ERT_WEIGHT_BITS + ERT_SHAPE_BITS - ERT_TURN_BITS;
    ap_int<DOT_BITS> cos[SLOTS], sin[SLOTS];
#pragma HLS ARRAY_PARTITION variable = cos complete
#pragma HLS ARRAY_PARTITION variable = sin complete
    for (int slot = 0; slot < SLOTS; slot++) {
#pragma HLS UNROLL
        cos[slot] = ap_int<DOT_BITS>(1) << (SHIFT + ERT_TURN_BITS), sin[slot] = 0;
    }
fit:
    for (Count i = 0; i < points; i++) {
        // Only the adders feed back; the multipliers may take as long as they need.
#pragma HLS PIPELINE II = 1
#pragma HLS LOOP_TRIPCOUNT min = 1 max = MAX_POINTS
        const Word entry = mean[i];
        const Point centre = entry.range(31, 0);
        const ap_int<32> weight_x = entry.range(63, 32), weight_y = entry.range(95, 64);
        for (int slot = 0; slot < SLOTS; slot++) {
            if (slot >= fish) continue;
            const Point point = shapes[slot][start][i];
            const ap_int<17> x = x_of(point) - x_of(centre), y = y_of(point) - y_of(centre);
            cos[slot] += x * weight_x + y * weight_y;
            sin[slot] += y * weight_x - x * weight_y;
        }
    }
    for (int slot = 0; slot < SLOTS; slot++) {
#pragma HLS UNROLL
        turns[slot][start] = {clamp<-ERT_TURN_LIMIT, ERT_TURN_LIMIT>(round_shift<SHIFT>(cos[slot])),
                              clamp<-ERT_TURN_LIMIT, ERT_TURN_LIMIT>(round_shift<SHIFT>(sin[slot]))};
    }
}

// The nearest whole pixel; one off the patch reads its edge.
template <int SIDE>
static ap_uint<8> pixel_at(Short anchor, Turned offset) {
#pragma HLS INLINE
    static_assert(SIDE <= 1 << 8, "a byte names a row or a column");
    return clamp<0, SIDE - 1>(round_shift<ERT_SHAPE_BITS, 21>(anchor + offset));
}

// Returns whether every word that it read of the patches had its parity.
static bool sample_pool(const Word pool[POOL_WORDS], const PatchWord patches[SLOTS][PATCH_WORDS],
                        const Point shapes[SLOTS][STARTS][MAX_POINTS], const Turn turns[SLOTS][STARTS],
                        Count fish, Count start, Pixel pixels[HALVES][SLOTS][STARTS][ERT_POOL]) {
    bool is_sound = true;
sample:
    for (int i = 0; i < ERT_POOL; i++) {
        // Each RAM is touched once per pixel, and only one bit feeds back.
#pragma HLS PIPELINE II = 1
        const Word both = pool[1 + i / 2];
        const ap_uint<64> entry = i % 2 ? both.range(127, 64) : both.range(63, 0);
        const Point offset = entry.range(31, 0);
        const Short dx = x_of(offset), dy = y_of(offset);
        const ap_uint<5> anchor_index = entry.range(36, 32);
        const ap_uint<2> named = entry.range(41, 40);
        const unsigned plane = named < ERT_PLANES ? named.to_uint() : 0;  // even if the pool is spoilt
        for (int slot = 0; slot < SLOTS; slot++) {
            if (slot >= fish) continue;
            const Point anchor = shapes[slot][start][anchor_index];
            const Turn turn = turns[slot][start];
            const unsigned x = pixel_at<ERT_PATCH_WIDTH>(x_of(anchor), turned_x(turn, dx, dy));
            const unsigned y = pixel_at<ERT_PATCH_HEIGHT>(y_of(anchor), turned_y(turn, dx, dy));
            const PatchWord word = patches[slot][plane * PLANE_WORDS + y * ROW_WORDS + x / WORD_BYTES];
            is_sound &= word.parity == parity_of<64>(word.low ^ word.high);
            const uint8_t value = (x % WORD_BYTES < 8 ? word.low : word.high) >> 8 * (x % 8);
            pixels[0][slot][start][i] = pixels[1][slot][start][i] = {int8_t(value), parity_of<8>(value)};
        }
    }
    return is_sound;
}

static ap_int<24> scaled(Sum low, Sum high, ap_uint<16> scale) {
#pragma HLS INLINE
    return round_shift<ERT_LEAF_SCALE_BITS, 35>((low + high) * scale);
}

static void move_shapes(const Sum sums[HALVES][SLOTS][STARTS][MAX_LEAF_WORDS][WORD_BYTES],
                        ap_uint<16> scale, const Turn turns[SLOTS][STARTS], Count fish, Count start,
                        Count points, Point shapes[SLOTS][STARTS][MAX_POINTS]) {
move:
    for (Count i = 0; i < points; i++) {
        // One read and one write of each shape per cycle, never of the same point.
#pragma HLS PIPELINE II = 1
#pragma HLS DEPENDENCE variable = shapes inter false
#pragma HLS LOOP_TRIPCOUNT min = 1 max = MAX_POINTS
        const unsigned word = 2 * i.to_uint() / WORD_BYTES, x = 2 * i.to_uint() % WORD_BYTES, y = x + 1;
        for (int slot = 0; slot < SLOTS; slot++) {
            if (slot >= fish) continue;
            const Short dx = clamp_coordinate(scaled(sums[0][slot][start][word][x], sums[1][slot][start][word][x], scale));
            const Short dy = clamp_coordinate(scaled(sums[0][slot][start][word][y], sums[1][slot][start][word][y], scale));
            const Point point = shapes[slot][start][i];
            Point moved;
            moved.range(15, 0) = clamp_coordinate<21>(x_of(point) + turned_x(turns[slot][start], dx, dy));
            moved.range(31, 16) = clamp_coordinate<21>(y_of(point) + turned_y(turns[slot][start], dx, dy));
            shapes[slot][start][i] = moved;
        }
    }
}

static void judge_shapes(const Sum sums[HALVES][SLOTS][STARTS][MAX_LEAF_WORDS][WORD_BYTES],
                         ap_uint<16> scale, Count fish, Count start, int32_t verdicts[SLOTS][STARTS]) {
    for (int slot = 0; slot < SLOTS; slot++) {
#pragma HLS UNROLL
        if (slot >= fish) continue;
        verdicts[slot][start] += scaled(sums[0][slot][start][0][0], sums[1][slot][start][0][0], scale).to_int();
    }
}

#endif
