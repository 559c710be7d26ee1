/* What probe.c needs from a board, and what it offers in return. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

#define STACK_PAINT 0xC5A3E97Bu

/* Files are in the simulator's working folder, and exist already. */
int board_open(const char *name, int writing);
size_t board_read(int file, void *data, size_t size);
void board_write(int file, const void *data, size_t size);
__attribute__((noreturn)) void board_exit(void);

/* A counter that rises with every instruction, and wraps at 32 bits. */
uint32_t board_ticks(void);

/* Runs probe_main. The stack lies between the two addresses, and its unused part holds STACK_PAINT. */
__attribute__((noreturn)) void probe_run(const uint32_t *stack_bottom, const uint32_t *stack_top);
__attribute__((noreturn)) void probe_crash(void);

/* From the linker script. The simulator loads static data itself, so start-up code copies nothing. */
extern uint32_t probe_stack_bottom[], probe_stack_top[];

static inline __attribute__((always_inline, noreturn)) void paint_stack_and_run(void)
{
    const int words_in_use = 16;
    for (volatile uint32_t *word = probe_stack_bottom; word + words_in_use < probe_stack_top; word++)
        *word = STACK_PAINT;
    probe_run(probe_stack_bottom, probe_stack_top);
}

#endif
