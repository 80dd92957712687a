/* Fills, starts and checks the kernel's calls. docs/kernel.md says what each check is for. */
#define _POSIX_C_SOURCE 200809L
#include <string.h>
#include <time.h>

#include "includes.h"

#define WORD_NUMBERS (FPGA_WORD_BYTES / 4)
#define LIST_WORDS (FPGA_MAX_ROUNDS * FPGA_ROUND_WORDS)
#define SHORTEST_PAUSE_S 100e-6

_Static_assert(FPGA_CALL_FISH < FPGA_MAX_ROUNDS, "the probe has a round");

static uint32_t sum_of(const void *start, size_t numbers) {
    uint32_t sum = 0, number;
#pragma GCC unroll 8
    for (size_t i = 0; i < numbers; i++) sum += (memcpy(&number, (const char *)start + 4 * i, 4), number);
    return sum;
}

static size_t result_numbers(const fpga_round *round) {
    const size_t numbers = round->fish * round->per_fish * (round->points + 1);
    return (numbers + WORD_NUMBERS - 1) / WORD_NUMBERS * WORD_NUMBERS;
}

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static fpga_status launch(fpga_driver *driver, fpga_call *call) {
    const fpga_bus *bus = &driver->bus;
    if (!(bus->read(bus->context, FPGA_CONTROL) & FPGA_CONTROL_IDLE)) return FPGA_BUSY;
    call->rounds[call->round_count++] = driver->probe.round;
    const size_t list_bytes = call->round_count * sizeof *call->rounds;
    memcpy(call->jobs, call->rounds, list_bytes);
    call->checksum += driver->probe.checksum + sum_of(call->rounds, list_bytes / 4);
    bus->flush(call->jobs, (LIST_WORDS + call->input_words) * FPGA_WORD_BYTES);
    /* Clears the status, and leaves no dirty cache line to land on top of the results. */
    memset(call->results, 0, FPGA_WORD_BYTES);
    bus->flush(call->results, FPGA_WORD_BYTES);
    for (int port = 0; port < FPGA_PORTS; port++) {
        bus->write(bus->context, driver->address_offsets[port], (uint32_t)call->addresses[port]);
        bus->write(bus->context, driver->address_offsets[port] + 4, (uint32_t)(call->addresses[port] >> 32));
    }
    bus->write(bus->context, driver->rounds_offset, call->round_count);
    bus->write(bus->context, FPGA_CONTROL, FPGA_CONTROL_START);
    return FPGA_DONE;
}

/* The pauses grow, so that a long call wakes the processor only a few times more than a short one. */
static fpga_status wait_for_kernel(const fpga_driver *driver) {
    for (const double since_s = now_s();;) {
        /* The clock first: a pause of this process must not count against the kernel. */
        const double waited_s = now_s() - since_s;
        if (driver->bus.read(driver->bus.context, FPGA_CONTROL) & FPGA_CONTROL_DONE) return FPGA_DONE;
        if (waited_s > driver->timeout_s) return FPGA_LATE;
        const long long pause_ns = (long long)(1e9 * (SHORTEST_PAUSE_S + waited_s / 8));
        nanosleep(&(struct timespec){pause_ns / 1000000000, pause_ns % 1000000000}, NULL);
    }
}

static fpga_status check(const fpga_driver *driver, const fpga_call *call) {
    size_t numbers = 0;
    for (uint32_t place = 0; place < call->round_count; place++) numbers += result_numbers(call->rounds + place);
    driver->bus.invalidate(call->results, FPGA_WORD_BYTES + 4 * numbers);
    const uint32_t *report = call->results, *body = report + WORD_NUMBERS;
    if (report[0] != FPGA_DONE) return report[0] <= FPGA_BAD_RAM ? (fpga_status)report[0] : FPGA_SPOILT;
    if (report[1] != call->checksum) return FPGA_MISREAD;
    if (report[2] != sum_of(body, numbers)) return FPGA_SPOILT;
    const size_t known = result_numbers(&driver->probe.round);
    return memcmp(body + numbers - known, driver->probe_results, 4 * known) ? FPGA_WRONG : FPGA_DONE;
}

/* Nothing leaves the call's buffer until it has passed every check. */
static fpga_status collect(const fpga_driver *driver, fpga_call *call) {
    if (!call->fish_count) return FPGA_DONE;
    fpga_status status = wait_for_kernel(driver);
    if (status != FPGA_DONE || (status = check(driver, call)) != FPGA_DONE) return status;
    const uint32_t *results = call->results + WORD_NUMBERS;
    const fpga_fish *fish = call->fish;
    for (const fpga_round *round = call->rounds; round < call->rounds + call->round_count - 1; round++) {
        const uint32_t *shape = results;
        for (uint32_t slot = 0; slot < round->fish; slot++, fish++) {
            for (uint32_t start = 0; start < round->per_fish; start++, shape += round->points + 1) {
                memcpy(fish->shapes + 2 * start * round->points, shape, 4 * round->points);
                fish->verdicts[start] = (int32_t)shape[round->points];
            }
            driver->vote((int32_t)round->points, (int32_t)round->per_fish, fish->kept, fish->shapes, fish->verdicts);
        }
        results += result_numbers(round);
    }
    call->round_count = call->fish_count = call->input_words = call->checksum = 0;
    return FPGA_DONE;
}

/* Takes in the running call, if there is one, and starts the one that has been filled. */
static fpga_status take_turns(fpga_driver *driver) {
    fpga_call *filled = driver->calls + driver->filling;
    driver->filling = !driver->filling;
    const fpga_status status = collect(driver, driver->calls + driver->filling);
    return status == FPGA_DONE && filled->fish_count ? launch(driver, filled) : status;
}

/* The last round, if the fish can join it, or else a new one. */
static fpga_round *round_for(fpga_call *call, const fpga_model *model, uint32_t per_fish) {
    if (call->round_count) {
        fpga_round *last = call->rounds + call->round_count - 1;
        const int is_alike = last->first_tree == model->round.first_tree && last->per_fish == per_fish;
        if (is_alike && last->fish < FPGA_MAX_FISH) return last;
    }
    fpga_round *round = call->rounds + call->round_count++;
    *round = model->round;
    round->per_fish = per_fish, round->first_input_word = LIST_WORDS + call->input_words;
    call->input_words += FPGA_START_WORDS, call->checksum += model->checksum;
    return round;
}

fpga_status fpga_submit(fpga_driver *driver, const fpga_model *model, const ert_frame *frame,
                        const int32_t *views, int32_t fish, const int16_t *starts, int32_t per_fish,
                        int32_t kept, int16_t *shapes, int64_t *verdicts) {
    const size_t points = model->round.points, numbers = (size_t)per_fish * points;
    for (; fish > 0; fish--, views += 6, shapes += 2 * (numbers + points), verdicts += per_fish + 2) {
        if (driver->calls[driver->filling].fish_count == FPGA_CALL_FISH) {
            const fpga_status status = take_turns(driver);
            if (status != FPGA_DONE) return status;
        }
        fpga_call *call = driver->calls + driver->filling;
        fpga_round *round = round_for(call, model, (uint32_t)per_fish);
        uint32_t *grey = call->jobs + (LIST_WORDS + call->input_words) * WORD_NUMBERS;
        memcpy(call->jobs + round->first_input_word * WORD_NUMBERS + round->fish * numbers, starts, 4 * numbers);
        driver->cut(driver->path, frame, views, (uint8_t *)grey);
        call->checksum += sum_of(starts, numbers) + sum_of(grey, FPGA_GREY_WORDS * WORD_NUMBERS);
        call->input_words += FPGA_GREY_WORDS;
        round->patches = ++round->fish;
        call->fish[call->fish_count++] = (fpga_fish){kept, shapes, verdicts};
    }
    return FPGA_DONE;
}

fpga_status fpga_finish(fpga_driver *driver) {
    const fpga_status status = take_turns(driver);
    return status == FPGA_DONE ? take_turns(driver) : status;
}
