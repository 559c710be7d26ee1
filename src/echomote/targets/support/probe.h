/* What a test firmware sees of the computer that runs it.
 *
 *   void probe_main(void)      the firmware defines this, in place of main
 *   probe_read(data, size)     the next input bytes; the run ends normally when too few are left
 *   probe_write(data, size)    appends to the output; every target is little-endian
 *   probe_read_byte(), probe_read_word(), probe_write_word(value)
 *                              the same for 8 and 16 bits, with no buffer on the caller's stack
 *   PROBE_BEGIN(slot); call(); PROBE_END(slot);
 *                              times the call; slot is a constant from 0 to 7, and pairs do not nest
 *
 * Only calls into another source file are sure to stay between the two marks.
 */
#ifndef PROBE_H
#define PROBE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __AVR__
#include <avr/io.h>

/* The simulator watches two spare registers, so the probe needs no RAM and two bytes a mark. */
void probe_main(void) __asm__("main") __attribute__((OS_main));

#define PROBE_MARK(op, slot) __asm__ volatile(op " %0, %1" ::"I"(_SFR_IO_ADDR(GPIOR0)), "I"(slot) : "memory")
#define PROBE_BEGIN(slot) PROBE_MARK("sbi", slot)
#define PROBE_END(slot) PROBE_MARK("cbi", slot)

static inline __attribute__((always_inline)) void probe_read(void *data, size_t size)
{
    uint8_t *byte = data;
    while (size--) *byte++ = GPIOR1;
}

static inline __attribute__((always_inline)) void probe_write(const void *data, size_t size)
{
    const uint8_t *byte = data;
    while (size--) GPIOR1 = *byte++;
}

static inline __attribute__((always_inline)) uint8_t probe_read_byte(void)
{
    return GPIOR1;
}

static inline __attribute__((always_inline)) int16_t probe_read_word(void)
{
    const uint8_t low = GPIOR1;
    return (int16_t)(low | (unsigned)GPIOR1 << 8);
}

static inline __attribute__((always_inline)) void probe_write_word(int value)
{
    GPIOR1 = (uint8_t)value;
    GPIOR1 = (uint8_t)(value >> 8);
}

#else

void probe_main(void);
void probe_read(void *data, size_t size);
void probe_write(const void *data, size_t size);
uint8_t probe_read_byte(void);
int16_t probe_read_word(void);
void probe_write_word(int value);
void probe_begin(uint32_t slot);
void probe_end(void);

/* The empty statement prevents a tail call, which would put the caller's epilogue inside the marks. */
#define PROBE_BEGIN(slot) probe_begin(slot)
#define PROBE_END(slot)                    \
    do {                                   \
        probe_end();                       \
        __asm__ volatile("" ::: "memory"); \
    } while (0)

#endif
#endif
