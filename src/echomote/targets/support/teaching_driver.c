/* A minimal firmware round a teachable model. Input: orders of a byte, each with a 16-bit label. TEACH and CLASSIFY
 * have a recording, with a byte 1 before each sample and a byte 0 after the last. */
#include "model.h"
#include "probe.h"

enum { CLASSIFY, TEACH, FORGET, SEND_MEMORY };

static model_t state;
static model_memory_t memory;

/* Functions of their own, so that their buffers do not share the stack with classifying. */
static __attribute__((noinline)) void send_scores(void)
{
    model_score_t scores[MODEL_CLASSES];
    model_scores_with(&state, &memory, scores);
    probe_write(scores, sizeof scores);
}

static __attribute__((noinline)) void take_recording(uint8_t order)
{
    uint8_t more;
#ifdef PUSH_FLOAT
    float sample[MODEL_CHANNELS];
#define model_push model_push_float
#else
    model_input_t sample[MODEL_CHANNELS];
#endif
#define TIMED(call)                     \
    do {                                \
        if (order == TEACH) {           \
            PROBE_BEGIN(3);             \
            call;                       \
            PROBE_END(3);               \
        } else {                        \
            PROBE_BEGIN(1);             \
            call;                       \
            PROBE_END(1);               \
        }                               \
    } while (0)
    TIMED(model_reset(&state));
    for (probe_read(&more, 1); more; probe_read(&more, 1)) {
        probe_read(sample, sizeof sample);
        TIMED(model_push(&state, sample));
    }
}

void probe_main(void)
{
    model_memory_reset(&memory);
    for (;;) {
        uint8_t order;
        int16_t label, answer = MODEL_OK;
        probe_read(&order, 1);
        probe_read(&label, sizeof label);
        if (order == CLASSIFY || order == TEACH) take_recording(order);
        if (order == CLASSIFY) {
            PROBE_BEGIN(2);
            answer = (int16_t)model_classify_with(&state, &memory);
            PROBE_END(2);
        } else if (order == TEACH) {
            PROBE_BEGIN(4);
            answer = (int16_t)model_teach(&state, &memory, label);
            PROBE_END(4);
        } else if (order == FORGET) {
            answer = (int16_t)model_forget(&memory, label);
        }
        probe_write(&answer, sizeof answer);
        if (order == CLASSIFY) send_scores();
        if (order == SEND_MEMORY) probe_write(&memory, MODEL_MODEL_BYTES);
    }
}
