/* Serves probe.h to an AVR firmware, from the files input, output and log. */
#include "simavr_core.h"

enum { TAG_OVERHEAD = 0xFD, TAG_STACK, TAG_ENDING };
enum { SBI_CYCLES = 2 };

static FILE *input, *output, *log_file;

static void record(uint32_t tag, uint32_t value)
{
    uint32_t pair[2] = {tag, value};
    fwrite(pair, sizeof pair, 1, log_file);
}

static uint8_t on_probe_read(avr_t *core, avr_io_addr_t address, void *unused)
{
    int byte = getc(input);
    if (byte == EOF) state = FINISHED;
    return (uint8_t)byte;
}

static void on_probe_write(avr_t *core, avr_io_addr_t address, uint8_t byte, void *unused)
{
    putc(byte, output);
}

static void on_mark(avr_t *core, avr_io_addr_t address, uint8_t slots, void *unused)
{
    static avr_cycle_count_t started;
    uint8_t ended = core->data[address] & ~slots;
    if (ended) record((uint32_t)__builtin_ctz(ended), (uint32_t)(core->cycle - started));
    started = core->cycle;
    core->data[address] = slots;
}

int main(int count, char **arguments)
{
    if (!power_on(count, arguments)) return 1;
    avr_io_addr_t gpior0 = 0x3E, gpior1 = 0x4A;
    if (!strcmp(arguments[2], "attiny2313")) gpior0 = 0x33, gpior1 = 0x34;
    if (!strcmp(arguments[2], "attiny85")) gpior0 = 0x31, gpior1 = 0x32;
    input = fopen("input", "rb");
    output = fopen("output", "wb");
    log_file = fopen("log", "wb");
    if (!input || !output || !log_file) return perror("probe files"), 1;
    avr_register_io_read(avr, gpior1, on_probe_read, NULL);
    avr_register_io_write(avr, gpior1, on_probe_write, NULL);
    avr_register_io_write(avr, gpior0, on_mark, NULL);

    record(TAG_OVERHEAD, SBI_CYCLES);
    while (state == RUNNING) step();
    record(TAG_STACK, (uint32_t)stack_bytes);
    record(TAG_ENDING, state != FINISHED);
    return fclose(output) || fclose(log_file);
}
