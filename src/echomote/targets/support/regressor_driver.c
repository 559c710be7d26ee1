/* A minimal firmware round a regressor. Input: an action, followed by a sample to push or by targets to learn. */
#include "model.h"
#include "probe.h"

enum { RESET, PUSH, ANSWER, LEARN, SHOW_MEMORY }; /* the first four are slots too */

#ifdef AS_FLOATS
typedef float Input, Output;
#define model_push model_push_float
#define model_scores model_outputs
#define model_scores_with model_outputs_with
#define model_learn_scores model_learn
#else
typedef model_input_t Input;
typedef model_score_t Output;
#endif

static model_t state;
#ifdef MODEL_MODEL_BYTES
static model_memory_t memory;
#endif

void probe_main(void)
{
#ifdef MODEL_MODEL_BYTES
    model_memory_reset(&memory);
#endif
    for (;;) {
        union {
            Input sample[MODEL_CHANNELS];
            Output outputs[MODEL_OUTPUTS];
        } data;
        uint8_t action;
        probe_read(&action, 1);
        if (action == RESET) {
            PROBE_BEGIN(RESET);
            model_reset(&state);
            PROBE_END(RESET);
        } else if (action == PUSH) {
            probe_read(data.sample, sizeof data.sample);
            PROBE_BEGIN(PUSH);
            model_push(&state, data.sample);
            PROBE_END(PUSH);
        } else if (action == ANSWER) {
            PROBE_BEGIN(ANSWER);
#ifdef MODEL_MODEL_BYTES
            model_scores_with(&state, &memory, data.outputs);
#else
            model_scores(&state, data.outputs);
#endif
            PROBE_END(ANSWER);
            probe_write(data.outputs, sizeof data.outputs);
#ifdef MODEL_MODEL_BYTES
        } else if (action == LEARN) {
            probe_read(data.outputs, sizeof data.outputs);
            PROBE_BEGIN(LEARN);
            model_learn_scores(&state, &memory, data.outputs);
            PROBE_END(LEARN);
        } else {
            for (int output = 0; output < MODEL_OUTPUTS; ++output)
                probe_write(memory.weights[output], sizeof memory.weights[output]);
#endif
        }
    }
}
