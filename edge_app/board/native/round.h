/* What the kernel in hls/ and its driver agree on. edge_app/board/layout.py describes the buffers.
 * cffi reads this file as it is, so it holds only declarations and plain numbers. */

#define FPGA_WORD_BYTES 16
#define FPGA_MAX_POINTS 32
#define FPGA_MAX_STAGES 32
#define FPGA_MAX_TREES 1024
#define FPGA_MAX_FISH 6
#define FPGA_MAX_PER_FISH 8
#define FPGA_MAX_ROUNDS 13
#define FPGA_ROUND_WORDS 3
/* Room for the most starts that a round can have. Its patches follow. */
#define FPGA_START_WORDS 384
#define FPGA_GREY_WORDS 1152

/* A call is a list of rounds. The fish of a round have one model, and run side by side. */
typedef struct {
    uint32_t points, stages, trees, judge_stages, judge_trees;
    /* Where the model lies in its buffers. */
    uint32_t first_tree, first_leaf_word, first_pool_word;
    /* With fewer patches than fish, the last patch serves the rest. */
    uint32_t fish, per_fish, patches;
    uint32_t first_input_word;
} fpga_round;

/* The kernel ends with one from DONE to BAD_RAM. The driver finds the others. */
typedef enum {
    FPGA_NOT_WRITTEN,
    FPGA_DONE,
    FPGA_BAD_ROUNDS,
    FPGA_BAD_POINTS,
    FPGA_BAD_STAGES,
    FPGA_BAD_TREES,
    FPGA_BAD_FISH,
    FPGA_BAD_PER_FISH,
    FPGA_BAD_PATCHES,
    FPGA_BAD_LEAF,
    FPGA_BAD_GREY,
    FPGA_BAD_RAM,
    FPGA_BUSY,
    FPGA_LATE,
    FPGA_MISREAD,
    FPGA_SPOILT,
    FPGA_WRONG
} fpga_status;
