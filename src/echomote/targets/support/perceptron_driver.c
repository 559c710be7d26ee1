/* Each request is a row, what to do with it, and its label.
 * It starts from what was learnt in training if FROM_TRAINED is defined, and otherwise empty. */
#include "model.h"
#include "probe.h"

#ifdef AS_FLOATS
#define model_input_t float
#define model_learn model_learn_float
#define model_predict model_predict_float
#endif

enum { PREDICT, LEARN, SHOW_MEMORY };

static model_t model;
static model_input_t row[MODEL_CHANNELS];

void probe_main(void)
{
#ifdef FROM_TRAINED
    model_reset(&model);
#else
    model_clear(&model);
#endif
    for (;;) {
        int answer;
        uint8_t action, label;
        probe_read(row, sizeof row);
        probe_read(&action, 1);
        probe_read(&label, 1);
        if (action == SHOW_MEMORY) break;
        if (action == LEARN) {
            PROBE_BEGIN(LEARN);
            answer = model_learn(&model, row, label);
            PROBE_END(LEARN);
        } else {
            PROBE_BEGIN(PREDICT);
            answer = model_predict(&model, row);
            PROBE_END(PREDICT);
        }
        const uint8_t low = (uint8_t)answer, high = (uint8_t)(answer >> 8);
        probe_write(&low, 1);
        probe_write(&high, 1);
    }
    probe_write(&model, sizeof model);
}
