/* QEMU's Arm virt board with a Cortex-A53, at EL1. */
#include "board.h"

#define WRITE_SYSTEM(name, value) __asm__ volatile("msr " #name ", %0; isb" ::"r"((uint64_t)(value)) : "memory")

static inline uintptr_t semihost(uintptr_t operation, uintptr_t *block)
{
    register uintptr_t x0 __asm__("x0") = operation;
    register uintptr_t *x1 __asm__("x1") = block;
    __asm__ volatile("hlt 0xf000" : "+r"(x0) : "r"(x1) : "memory");
    return x0;
}

#include "semihosting.h"

uint32_t board_ticks(void)
{
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return (uint32_t)count;
}

/* Unaligned access is allowed only in normal memory, so the gigabyte of RAM is mapped onto itself. */
__attribute__((aligned(64))) static const uint64_t page_table[2] = {0, 0x40000000 | 0x401};

void board_start(void)
{
    WRITE_SYSTEM(mair_el1, 0xFF);
    WRITE_SYSTEM(tcr_el1, 1 << 23 | 33); /* one table, for 31-bit addresses */
    WRITE_SYSTEM(ttbr0_el1, page_table);
    WRITE_SYSTEM(sctlr_el1, 0x30D01805); /* MMU and caches on */
    paint_stack_and_run();
}

__asm__(".pushsection .vectors, \"ax\"\n"
        ".global board_reset\n"
        "board_reset:\n"
        "    ldr x0, =probe_stack_top\n"
        "    mov sp, x0\n"
        "    mov x0, 3 << 20\n" /* switches the FPU on */
        "    msr cpacr_el1, x0\n"
        "    ldr x0, =exceptions\n"
        "    msr vbar_el1, x0\n"
        "    isb\n"
        "    b board_start\n"
        ".popsection\n"
        ".pushsection .probe_vectors, \"ax\"\n"
        ".balign 2048\n"
        "exceptions:\n"
        "    .skip 0x200\n"
        "    ldr x0, =probe_stack_top\n"
        "    mov sp, x0\n"
        "    b probe_crash\n"
        ".popsection");
