/* A plugin for qemu 7 and 8. At the end it prints, for each block of code, its address and the
 * instructions that ran there. Debian has no header for plugins, so these are its declarations. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct qemu_plugin_tb;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void *), void *);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *);

int qemu_plugin_version = 1;

static struct block {
    uint64_t address, length, runs;
    struct block *next;
} *blocks;

static void on_run(unsigned core, void *block)
{
    ((struct block *)block)->runs++;
}

static void on_translation(uint64_t plugin, struct qemu_plugin_tb *code)
{
    struct block *block = malloc(sizeof *block);
    *block = (struct block){qemu_plugin_tb_vaddr(code), qemu_plugin_tb_n_insns(code), 0, blocks};
    blocks = block;
    qemu_plugin_register_vcpu_tb_exec_cb(code, on_run, 0, block);
}

static void on_end(uint64_t plugin, void *unused)
{
    for (struct block *block = blocks; block; block = block->next) {
        fprintf(stderr, "%" PRIu64 " %" PRIu64 "\n", block->address, block->length * block->runs);
    }
}

int qemu_plugin_install(uint64_t plugin, const void *machine, int count, char **arguments)
{
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_atexit_cb(plugin, on_end, NULL);
    return 0;
}
