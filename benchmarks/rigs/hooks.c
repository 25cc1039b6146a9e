/* Unicorn hooks that add up the prices of blocks. A hook in Python would take a hundred times as
 * long, so Python only prices each block once, when it first runs. See cortex.py. */
#include <stdint.h>

#define IT_STATE 0x0600fc00u /* the bits of the status register that count off an IT block */

struct block {
    uint32_t size, cycles;
    uint16_t part; /* 0 for a block that is charged to the part that ran last */
    uint16_t has_it;
};

struct meter {
    struct block *blocks; /* one for each halfword of code */
    uint64_t *cycles;     /* one for each part */
    void (*price)(uint32_t address, uint32_t size);
    int (*read_register)(void *core, int number, void *value);
    int (*write_register)(void *core, int number, const void *value);
    uint32_t status_register, origin, taken_cycles, next_address, part, has_it;
};

void on_block(void *core, uint64_t address, uint32_t size, struct meter *meter)
{
    struct block *block = &meter->blocks[(address - meter->origin) / 2];
    (void)core;
    if (block->size != size) {
        meter->price((uint32_t)address, size);
    }
    if (address != meter->next_address) {
        meter->cycles[meter->part] += meter->taken_cycles;
    }
    if (block->part) {
        meter->part = block->part;
    }
    meter->cycles[meter->part] += block->cycles;
    meter->next_address = (uint32_t)address + size;
    meter->has_it = block->has_it;
}

/* An unaligned access takes a cycle for each further transfer. */
void on_access(void *core, int kind, uint64_t address, int size, int64_t value, struct meter *meter)
{
    (void)kind, (void)value;
    if (meter->has_it) { /* after a memory hook, unicorn 2.1 would never end the IT block */
        uint32_t status;
        meter->read_register(core, (int)meter->status_register, &status);
        if (status & IT_STATE) {
            status &= ~IT_STATE;
            meter->write_register(core, (int)meter->status_register, &status);
        }
    }
    if (address & (unsigned)(size - 1)) {
        meter->cycles[meter->part] += size == 4 && address & 1 ? 2 : 1;
    }
}
