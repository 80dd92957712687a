/* The board's own bus, without a system call: Linux lets a program clean its own cache lines. */
#include "includes.h"

#if defined(__aarch64__)
#define CACHE_LINE_BYTES 64 /* the Cortex-A53's */

static uint32_t read_register(void *registers, uint32_t offset) {
    return ((volatile uint32_t *)registers)[offset / 4];
}

static void write_register(void *registers, uint32_t offset, uint32_t value) {
    ((volatile uint32_t *)registers)[offset / 4] = value;
}

/* Writes each line back if it is dirty, and drops it. The barriers keep that apart from the accesses
 * to the registers before and after. */
static void evict(void *start, size_t bytes) {
    const uintptr_t end = (uintptr_t)start + bytes;
    __asm__ volatile("dsb sy" ::: "memory");
    for (uintptr_t line = (uintptr_t)start & -(uintptr_t)CACHE_LINE_BYTES; line < end; line += CACHE_LINE_BYTES) {
        __asm__ volatile("dc civac, %0" ::"r"(line) : "memory");
    }
    __asm__ volatile("dsb sy" ::: "memory");
}

int fpga_map_bus(fpga_bus *bus, void *registers) {
    *bus = (fpga_bus){registers, read_register, write_register, evict, evict};
    return 1;
}
#else
int fpga_map_bus(fpga_bus *bus, void *registers) {
    (void)bus, (void)registers;
    return 0;
}
#endif
