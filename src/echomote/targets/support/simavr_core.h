/* An AVR on libsimavr, whose stack is watched. A harness takes the arguments ELF MCU HERTZ STACK_ROOM. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sim_avr.h>
#include <sim_elf.h>

enum { JUMP_TO_SELF = 0xCFFF, OUT_MASK = 0xFE0F, OUT_SPH = 0xBE0E, OUT_SPL = 0xBE0D };

static avr_t *avr;
static enum { RUNNING, FINISHED, CRASHED, OVERFLOWED } state;
static int stack_bytes, stack_room;

static void step(void)
{
    /* Between the writes of its two halves, the stack pointer can be 256 bytes too low. */
    static int half_written;
    uint16_t opcode = (uint16_t)(avr->flash[avr->pc] | avr->flash[avr->pc + 1] << 8);
    if ((opcode & OUT_MASK) == OUT_SPH) half_written = 1;
    if ((opcode & OUT_MASK) == OUT_SPL) half_written = 0;
    if (opcode == JUMP_TO_SELF && !avr->sreg[S_I]) state = FINISHED; /* where exit() ends */

    int core = avr_run(avr);
    if (core == cpu_Done) state = FINISHED;
    if (core == cpu_Crashed || avr->pc == 0 || avr->pc >= avr->flashend) state = CRASHED;

    int depth = avr->ramend - (avr->data[R_SPL] | avr->data[R_SPH] << 8);
    if (depth > stack_bytes && !half_written) stack_bytes = depth;
    if (stack_bytes > stack_room) state = OVERFLOWED;
}

static void never_sleep(avr_t *core, avr_cycle_count_t cycles) {}

static int power_on(int count, char **arguments)
{
    static elf_firmware_t firmware;
    if (count < 5 || !freopen("/dev/null", "w", stdout)) return 0; /* simavr chatters there */
    if (elf_read_firmware(arguments[1], &firmware) || !(avr = avr_make_mcu_by_name(arguments[2]))) return 0;
    avr_init(avr);
    /* simavr stores a stray write before it reports the crash, so every address must have a home. */
    avr->data = realloc(avr->data, 0x10000);
    firmware.frequency = (uint32_t)atol(arguments[3]);
    avr_load_firmware(avr, &firmware);
    avr->sleep = never_sleep;
    stack_room = atoi(arguments[4]);
    return 1;
}
