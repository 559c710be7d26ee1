/* QEMU's Xtensa sim board with an LX106 core. */
#include "board.h"

enum { SYS_EXIT = 1, SYS_READ = 3, SYS_WRITE = 4, SYS_OPEN = 5 };

static uintptr_t simcall(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third)
{
    register uintptr_t a2 __asm__("a2") = operation, a3 __asm__("a3") = first;
    register uintptr_t a4 __asm__("a4") = second, a5 __asm__("a5") = third;
    __asm__ volatile("simcall" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
    return a2;
}

int board_open(const char *name, int writing)
{
    return (int)simcall(SYS_OPEN, (uintptr_t)name, (uintptr_t)writing, 0);
}

size_t board_read(int file, void *data, size_t size)
{
    return simcall(SYS_READ, (uintptr_t)file, (uintptr_t)data, size);
}

void board_write(int file, const void *data, size_t size)
{
    simcall(SYS_WRITE, (uintptr_t)file, (uintptr_t)data, size);
}

void board_exit(void)
{
    for (;;) simcall(SYS_EXIT, 0, 0, 0);
}

uint32_t board_ticks(void)
{
    uint32_t count;
    __asm__ volatile("rsr.ccount %0" : "=r"(count));
    return count;
}

void board_start(void)
{
    paint_stack_and_run();
}

/* The kernel, user and double exception vectors lie 0x30, 0x50 and 0x70 bytes into the table. */
__asm__(".pushsection .vectors, \"ax\"\n"
        ".literal_position\n"
        ".balign 4\n"
        ".global board_reset\n"
        "board_reset:\n"
        "    movi a1, probe_stack_top\n"
        "    movi a2, exceptions\n"
        "    wsr.vecbase a2\n"
        "    call0 board_start\n"
        ".popsection\n"
        ".pushsection .probe_vectors, \"ax\"\n"
        ".balign 1024\n"
        "exceptions:\n"
        "    .irp offset, 0x30, 0x50, 0x70\n"
        "    .org \\offset\n"
        "    j trap\n"
        "    .endr\n"
        ".balign 4\n"
        ".literal_position\n"
        "trap:\n"
        "    movi a1, probe_stack_top\n"
        "    call0 probe_crash\n"
        ".popsection");
