/* A minimal firmware round a stream. Input: a byte before each sample, 1 or 2 to choose its timing slot, and a byte 0
 * after each stream. Output, for each answer: the count of samples read before its last, the answer and its scores. */
#include "model.h"
#include "probe.h"

static model_stream_t stream;
#ifdef MODEL_SLOTS
static model_memory_t memory;
#endif

void probe_main(void)
{
#ifdef PUSH_FLOAT
    float sample[MODEL_CHANNELS];
#define model_stream_push model_stream_push_float
#else
    model_input_t sample[MODEL_CHANNELS];
#endif
    uint32_t count = 0;
    uint8_t slot;
    int16_t answer;
    for (;;) {
        model_stream_reset(&stream);
#ifdef MODEL_SLOTS
        model_memory_reset(&memory);
        model_stream_use(&stream, &memory);
#endif
        for (probe_read(&slot, 1); slot; probe_read(&slot, 1), ++count) {
            probe_read(sample, sizeof sample);
            if (slot == 1) {
                PROBE_BEGIN(1);
                answer = (int16_t)model_stream_push(&stream, sample);
                PROBE_END(1);
            } else {
                PROBE_BEGIN(2);
                answer = (int16_t)model_stream_push(&stream, sample);
                PROBE_END(2);
            }
            if (answer == MODEL_EMPTY) continue;
            probe_write(&count, sizeof count);
            probe_write(&answer, sizeof answer);
            probe_write(model_stream_scores(&stream), sizeof stream.scores);
        }
    }
}
