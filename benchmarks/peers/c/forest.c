/* Statistics of a recording and of its equal windows, in integers, then a forest exported by emlearn.
 * Samples have at most 12 bits, and forest.py checks that their sums of squares fit 32.
 * forest.py puts the sizes and the forest where the marker stands. */
#include <stdint.h>

/* MODEL */

#define STATISTICS 7
#define FEATURES (STATISTICS * PEER_CHANNELS * (WINDOWS == 1 ? 1 : 1 + WINDOWS))

/* Windows depend on the length, so the recording is kept until it ends. */
static int16_t recording[CAPACITY][PEER_CHANNELS];
static int length;
int16_t peer_values[FEATURES]; /* the features */

static int16_t square_root(uint32_t square)
{
    uint32_t root = 0;
    for (uint32_t bit = 1u << 11; bit; bit >>= 1) {
        if ((root + bit) * (root + bit) <= square) root += bit;
    }
    return (int16_t)root;
}

static int16_t *describe(int16_t *out, int channel, int start, int stop)
{
    int32_t count = stop - start, first = recording[start][channel];
    int32_t sum = 0, change = 0, low = first, high = first, last = first;
    for (int step = start; step < stop; step++) {
        int32_t x = recording[step][channel];
        sum += x;
        change += x > last ? x - last : last - x;
        if (x < low) low = x;
        if (x > high) high = x;
        last = x;
    }
    int32_t mean = sum / count, crossings = 0, before = first - mean;
    uint32_t squares = 0;
    for (int step = start; step < stop; step++) {
        int32_t x = recording[step][channel] - mean;
        squares += (uint32_t)(x * x);
        crossings += (x ^ before) < 0;
        before = x;
    }
    *out++ = (int16_t)mean;
    *out++ = square_root(squares / (uint32_t)count);
    *out++ = (int16_t)low;
    *out++ = (int16_t)high;
    *out++ = (int16_t)(8 * change / count);
    *out++ = (int16_t)crossings;
    *out++ = (int16_t)(last - first);
    return out;
}

void peer_reset(void) { length = 0; }

void peer_push(const peer_input_t *sample)
{
    if (length == CAPACITY) return;
    for (int channel = 0; channel < PEER_CHANNELS; channel++) recording[length][channel] = sample[channel];
    length++;
}

int peer_classify(void)
{
    int16_t *out = peer_values;
    for (int channel = 0; channel < PEER_CHANNELS; channel++) {
        out = describe(out, channel, 0, length);
        for (int window = 0; WINDOWS > 1 && window < WINDOWS; window++) {
            int start = length * window / WINDOWS, stop = length * (window + 1) / WINDOWS;
            out = describe(out, channel, start, stop > start ? stop : start + 1);
        }
    }
    return forest_predict(peer_values, FEATURES);
}
