/* A minimal firmware round a classifier. Input: a byte 1 before each sample, and a byte 0 after each recording. */
#include "model.h"
#include "probe.h"

static model_t state;

/* Functions of their own, so that their buffers do not share the stack with classifying. */
static __attribute__((noinline)) void send_scores(void)
{
    model_score_t scores[MODEL_CLASSES];
    model_scores(&state, scores);
    probe_write(scores, sizeof scores);
}

static __attribute__((noinline)) void take_recording(void)
{
    uint8_t more;
#ifdef PUSH_FLOAT
    float sample[MODEL_CHANNELS];
#define model_push model_push_float
#else
    model_input_t sample[MODEL_CHANNELS];
#endif
    probe_read(&more, 1);
    PROBE_BEGIN(0);
    model_reset(&state);
    PROBE_END(0);
    for (; more; probe_read(&more, 1)) {
        probe_read(sample, sizeof sample);
        PROBE_BEGIN(1);
        model_push(&state, sample);
        PROBE_END(1);
    }
}

void probe_main(void)
{
    for (;;) {
        int16_t answer;
        take_recording();
        PROBE_BEGIN(2);
        answer = (int16_t)model_classify(&state);
        PROBE_END(2);
        probe_write(&answer, sizeof answer);
        send_scores();
    }
}
