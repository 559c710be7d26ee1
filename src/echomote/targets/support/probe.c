/* The probe on every target but AVR: buffered streams, a log of timings, and the stack's high-water mark. */
#include "probe.h"
#include "board.h"

enum { BUFFER_BYTES = 8192 };
enum { TAG_OVERHEAD = 0xFD, TAG_STACK, TAG_ENDING };

typedef struct {
    int file;
    size_t used, filled;
    uint8_t bytes[BUFFER_BYTES];
} stream_t;

/* The linker script keeps this section out of the firmware's RAM. */
#ifdef __ELF__
__attribute__((section(".probe_data")))
#endif
static struct {
    const uint32_t *stack_bottom, *stack_top;
    uint32_t slot, started;
    uint8_t small[2];
    stream_t input, output, log;
} probe;

static void flush(stream_t *stream)
{
    board_write(stream->file, stream->bytes, stream->used);
    stream->used = 0;
}

static inline __attribute__((always_inline)) void append(stream_t *stream, const void *data, size_t size)
{
    for (const uint8_t *byte = data; size--; byte++) {
        stream->bytes[stream->used++] = *byte;
        if (stream->used == BUFFER_BYTES) flush(stream);
    }
}

static void record(uint32_t tag, uint32_t value)
{
    uint32_t pair[2] = {tag, value};
    append(&probe.log, pair, sizeof pair);
}

__attribute__((noreturn, no_sanitize_address)) static void finish(uint32_t crashed)
{
    const uint32_t *deepest = probe.stack_bottom;
    while (deepest < probe.stack_top && *deepest == STACK_PAINT) deepest++;
    record(TAG_STACK, (uint32_t)(probe.stack_top - deepest) * sizeof *deepest);
    record(TAG_ENDING, crashed);
    flush(&probe.output);
    flush(&probe.log);
    board_exit();
}

void probe_read(void *data, size_t size)
{
    stream_t *input = &probe.input;
    for (uint8_t *byte = data; size--; byte++) {
        if (input->used == input->filled) {
            input->used = 0;
            input->filled = board_read(input->file, input->bytes, BUFFER_BYTES);
            if (!input->filled) finish(0);
        }
        *byte = input->bytes[input->used++];
    }
}

void probe_write(const void *data, size_t size)
{
    append(&probe.output, data, size);
}

uint8_t probe_read_byte(void)
{
    probe_read(probe.small, 1);
    return probe.small[0];
}

int16_t probe_read_word(void)
{
    probe_read(probe.small, 2);
    return (int16_t)(probe.small[0] | probe.small[1] << 8);
}

void probe_write_word(int value)
{
    probe.small[0] = (uint8_t)value;
    probe.small[1] = (uint8_t)(value >> 8);
    probe_write(probe.small, 2);
}

__attribute__((noinline)) void probe_begin(uint32_t slot)
{
    probe.slot = slot;
    probe.started = board_ticks();
}

__attribute__((noinline)) void probe_end(void)
{
    uint32_t now = board_ticks();
    record(probe.slot, now - probe.started);
}

void probe_crash(void)
{
    finish(1);
}

/* An empty pair of marks shows what the marks themselves cost. */
__attribute__((noinline)) static void measure_overhead(void)
{
    PROBE_BEGIN(TAG_OVERHEAD);
    PROBE_END(TAG_OVERHEAD);
}

void probe_run(const uint32_t *stack_bottom, const uint32_t *stack_top)
{
    probe.stack_bottom = stack_bottom;
    probe.stack_top = stack_top;
    probe.input.file = board_open("input", 0);
    probe.output.file = board_open("output", 1);
    probe.log.file = board_open("log", 1);
    measure_overhead();
    flush(&probe.log);
    probe_main();
    finish(0);
}
