/* A timer's interrupt queues the samples, and the main loop polls.
 *
 * It reads a threshold, the samples' count, the timer's period, and a sample at which to stall with the samples to stall
 * for. For each answer it writes that and its confidence; and at the end, the samples that were dropped. */
#include <avr/interrupt.h>

#include "m.h"
#include "probe.h"

static m_stream_t stream;
static m_queue_t queue;
static volatile uint16_t left, dropped;

ISR(TIMER1_COMPA_vect)
{
    m_input_t sample[M_CHANNELS];
    if (left == 0) return;
    --left;
    probe_read(sample, sizeof sample);
    if (m_queue_push(&queue, sample) == M_FULL) ++dropped;
}

static uint16_t samples_left(void)
{
    cli();
    const uint16_t now = left;
    sei();
    return now;
}

void probe_main(void)
{
    m_stream_reset(&stream);
    m_stream_set_threshold(&stream, (uint16_t)probe_read_word());
    const uint16_t count = left = (uint16_t)probe_read_word();
    OCR1A = (uint16_t)probe_read_word();
    uint16_t stall = (uint16_t)probe_read_word();
    const uint16_t stalled = (uint16_t)probe_read_word();
    TCCR1B = _BV(WGM12) | _BV(CS10);
    TIMSK1 = _BV(OCIE1A);
    for (;;) {
        const uint16_t before = samples_left();
        const int answer = m_stream_poll(&stream, &queue);
        if (answer != M_EMPTY) {
            probe_write_word(answer);
            probe_write_word(answer >= 0 ? (int)m_stream_confidence(&stream) : 0);
        } else if (before == 0) {
            break;
        } else if (stall && count - before == stall) {
            while (count - samples_left() < stall + stalled) {}
            stall = 0;
        }
    }
    probe_write_word((int)dropped);
    probe_read_byte(); /* past the input's end, which ends the run */
}
