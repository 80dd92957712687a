/* The kernel's driver: from a frame's pixels to checked votes. It is not thread-safe.
 * cffi reads this file as it is, after ert.h and round.h. */

/* One fewer than MAX_ROUNDS, so that each may have a round of its own beside the probe's. */
#define FPGA_CALL_FISH 12
#define FPGA_PORTS 9

/* The register of the handshake, and its bits. Reading it clears DONE. */
#define FPGA_CONTROL 0
#define FPGA_CONTROL_START 1
#define FPGA_CONTROL_DONE 2
#define FPGA_CONTROL_IDLE 4

/* The way to the kernel's registers, and past the caches, which its ports do not see. */
typedef struct {
    void *context;
    uint32_t (*read)(void *context, uint32_t offset);
    void (*write)(void *context, uint32_t offset, uint32_t value);
    void (*flush)(void *start, size_t bytes);
    void (*invalidate)(void *start, size_t bytes);
} fpga_bus;

/* Fills in `bus` for registers that are mapped into memory, and returns 1, but only on aarch64. */
int fpga_map_bus(fpga_bus *bus, void *registers);

typedef struct {
    /* Up to first_pool_word. */
    fpga_round round;
    uint32_t checksum;
} fpga_model;

/* One fish, and where its votes go. */
typedef struct {
    int32_t kept;
    int16_t *shapes;
    int64_t *verdicts;
} fpga_fish;

typedef struct {
    uint32_t *jobs, *results;
    uint64_t addresses[FPGA_PORTS];
    /* The rest is the driver's own, and starts as zero. */
    fpga_round rounds[FPGA_MAX_ROUNDS];
    fpga_fish fish[FPGA_CALL_FISH];
    uint32_t round_count, fish_count, input_words, checksum;
} fpga_call;

typedef struct {
    fpga_bus bus;
    uint32_t address_offsets[FPGA_PORTS], rounds_offset;
    double timeout_s;
    ert_path path;
    void (*cut)(ert_path path, const ert_frame *frame, const int32_t *view, uint8_t *grey);
    void (*vote)(int32_t points, int32_t per_fish, int32_t kept, int16_t *shapes, int64_t *verdicts);
    /* Ends every call. Its inputs stay in both `jobs`, and its checksum includes them. */
    fpga_model probe;
    const uint32_t *probe_results;
    /* One is filled while the kernel runs the other. */
    fpga_call calls[2];
    uint32_t filling;
} fpga_driver;

/* Both return FPGA_DONE or a fault, after which the driver must not be used again. */

/* Cuts each view into the call that is being filled, and starts that call whenever it is full.
 * The arguments are ert_fit's, within the kernel's limits. `shapes` and `verdicts` must live
 * until fpga_finish has returned, and hold nothing until then. */
fpga_status fpga_submit(fpga_driver *driver, const fpga_model *model, const ert_frame *frame,
                        const int32_t *views, int32_t fish, const int16_t *starts, int32_t per_fish,
                        int32_t kept, int16_t *shapes, int64_t *verdicts);

/* Runs and checks all that has been submitted. */
fpga_status fpga_finish(fpga_driver *driver);
