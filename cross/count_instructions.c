/* A qemu plugin that counts each guest thread's instructions in a shared file, where the guest
 * itself can read them: -plugin count_instructions.so,to=FILE
 *
 * The file is an array of uint64, and a thread's place in it is its id modulo their number.
 * Debian ships no qemu-plugin.h, so the few calls needed are declared here. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PLACES 65536

struct qemu_plugin_tb;
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *block, void (*call)(unsigned, void *),
                                          int flags, void *data);

int qemu_plugin_version = PLUGIN_VERSION;
static uint64_t *counts;
/* A guest thread is a thread of qemu's, with the same id. */
static _Thread_local uint64_t *own __attribute__((tls_model("initial-exec")));

static void on_execute(unsigned core, void *instructions) {
    (void)core;
    if (!own) own = counts + gettid() % PLACES;
    *own += (uintptr_t)instructions;
}

static void on_translate(uint64_t id, struct qemu_plugin_tb *block) {
    (void)id;
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_execute, 0, (void *)qemu_plugin_tb_n_insns(block));
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    (void)info;
    if (argc != 1 || strncmp(argv[0], "to=", 3) != 0) return 1;
    const int file = open(argv[0] + 3, O_RDWR | O_CREAT | O_TRUNC, 0644);
    if (file < 0 || ftruncate(file, PLACES * sizeof *counts) != 0) return 1;
    counts = mmap(NULL, PLACES * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (counts == MAP_FAILED) return 1;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    return 0;
}
