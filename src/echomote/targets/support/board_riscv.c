/* QEMU's RISC-V virt board. CSR instructions are written with .insn, because naming the
 * Zicsr extension in -march makes GCC pick the wrong libgcc. */
#include "board.h"

static inline uintptr_t semihost(uintptr_t operation, uintptr_t *block)
{
    register uintptr_t a0 __asm__("a0") = operation;
    register uintptr_t *a1 __asm__("a1") = block;
    __asm__ volatile(".balign 16\n"
                     ".option push\n"
                     ".option norvc\n"
                     "slli zero, zero, 0x1f\n"
                     "ebreak\n"
                     "srai zero, zero, 7\n"
                     ".option pop"
                     : "+r"(a0)
                     : "r"(a1)
                     : "memory");
    return a0;
}

#include "semihosting.h"

uint32_t board_ticks(void)
{
    uint32_t retired;
    __asm__ volatile(".insn i 0x73, 2, %0, zero, -1022" : "=r"(retired)); /* rdinstret */
    return retired;
}

void board_start(void)
{
    paint_stack_and_run();
}

__asm__(".pushsection .vectors, \"ax\"\n"
        ".global board_reset\n"
        "board_reset:\n"
        "    la sp, probe_stack_top\n"
        "    la t0, trap\n"
        "    .insn i 0x73, 1, zero, t0, 0x305\n" /* csrw mtvec, t0 */
        "    tail board_start\n"
        ".balign 4\n"
        "trap:\n"
        "    la sp, probe_stack_top\n"
        "    tail probe_crash\n"
        ".popsection");
