/* Reads a length and that many samples, and writes the answer, until the input ends. */
#include "peer.h"
#include "probe.h"

void probe_main(void)
{
    for (;;) {
        uint16_t length;
        peer_input_t sample[PEER_CHANNELS];
        probe_read(&length, sizeof length);
        PROBE_BEGIN(0);
        peer_reset();
        PROBE_END(0);
        while (length--) {
            probe_read(sample, sizeof sample);
            PROBE_BEGIN(1);
            peer_push(sample);
            PROBE_END(1);
        }
        PROBE_BEGIN(2);
        uint8_t answer = (uint8_t)peer_classify();
        PROBE_END(2);
        probe_write(&answer, 1);
    }
}
