/* A GRU or a FastGRNN that takes one sample at a time, in floats or with int8 weights.
 * rnn_export.py puts the sizes and the weights where the marker stands. */
#include <stdint.h>

#ifdef __AVR__
#include <avr/pgmspace.h>
#define FLASH PROGMEM
#define READ(type, place) pgm_read_##type(place)
#else
#define FLASH
#define READ(type, place) (*(place))
#endif
/* GCC vectorises only a loop that it has not unrolled whole; a block is three NEON vectors. */
#ifdef __ARM_NEON
#define UNROLL_BLOCK _Pragma("GCC unroll 3")
#else
#define UNROLL_BLOCK _Pragma("GCC unroll 12")
#endif
#define INLINE static inline __attribute__((always_inline))

#if PEER_INTEGER
typedef int32_t value_t;
typedef int16_t state_t;
typedef int8_t operand_t;
typedef struct { value_t bias; int16_t scale; } row_t;
#else
typedef float value_t, state_t, operand_t;
typedef struct { value_t bias; } row_t;
#endif

/* MODEL */

#if PEER_INTEGER
/* Values are Q12. The matrices multiply 8-bit copies of them, with a scale for each row. */
#define ONE 4096
#define WEIGHT(place) ((int8_t)READ(byte, place))
#define MULTIPLY_ADD(a, b, sum) ((sum) + (int16_t)((a) * (b)))

INLINE value_t clamp(value_t x, value_t limit) { return x > limit ? limit : x < -limit ? -limit : x; }
INLINE value_t times(value_t a, value_t b) { return (a * b + ONE / 2) >> 12; }
INLINE state_t stored(value_t x) { return (state_t)clamp(x, INT16_MAX); }
INLINE operand_t operand(value_t x, int shift) { return (operand_t)clamp((x + (1 << (shift - 1))) >> shift, 127); }
INLINE value_t bias(const value_t *place) { return (value_t)READ(dword, place); }
INLINE value_t finish(value_t sum, const row_t *row) { return ((sum * (int16_t)READ(word, &row->scale)) >> 8) + bias(&row->bias); }

INLINE value_t squash(value_t x)
{
    uint16_t size = (uint16_t)clamp(x < 0 ? -x : x, 4 * ONE - 1);
    uint16_t low = READ(word, &tanh_table[size >> 8]), high = READ(word, &tanh_table[(size >> 8) + 1]);
    int16_t y = (int16_t)(low + ((uint16_t)((high - low) * (size & 255u)) >> 8));
    return x < 0 ? -y : y;
}
#else
#define ONE 1.0f
#define WEIGHT(place) READ(float, place)
#ifdef __FP_FAST_FMAF
#define MULTIPLY_ADD(a, b, sum) __builtin_fmaf(a, b, sum)
#else
#define MULTIPLY_ADD(a, b, sum) ((sum) + (a) * (b))
#endif

INLINE value_t times(value_t a, value_t b) { return a * b; }
INLINE state_t stored(value_t x) { return x; }
INLINE operand_t operand(value_t x, int shift) { (void)shift; return x; }
INLINE value_t bias(const value_t *place) { return READ(float, place); }
INLINE value_t finish(value_t sum, const row_t *row) { return sum + bias(&row->bias); }

/* Lambert's continued fraction: within 0.0001 of tanh, at a fraction of libm's cost. */
INLINE value_t squash(value_t x)
{
    float s = x * x;
    if (s > 24.7f) return x < 0 ? -ONE : ONE;
    return x * MULTIPLY_ADD(s, MULTIPLY_ADD(s, s + 378, 17325), 135135)
         / MULTIPLY_ADD(s, MULTIPLY_ADD(s, MULTIPLY_ADD(s, 28, 3150), 62370), 135135);
}
#endif

INLINE value_t sigmoid(value_t x) { return (ONE + squash(x / 2)) / 2; }

/* Weights lie in blocks of BLOCK rows, column after column, so the sums stay in registers,
 * each operand is loaded once a block, and the compiler can use vectors. */
INLINE void affine(value_t *restrict out, const operand_t *weight, const row_t *row, int rows,
                   const operand_t *restrict in, int columns)
{
    for (int first = 0; first < rows; first += BLOCK) {
        value_t sums[BLOCK];
        UNROLL_BLOCK
        for (int i = 0; i < BLOCK; i++) sums[i] = 0;
#pragma GCC unroll 4
        for (int column = 0; column < columns; column++) {
            UNROLL_BLOCK
            for (int i = 0; i < BLOCK; i++) sums[i] = MULTIPLY_ADD(WEIGHT(weight + i), in[column], sums[i]);
            weight += BLOCK;
        }
        UNROLL_BLOCK
        for (int i = 0; i < BLOCK; i++) *out++ = finish(sums[i], row++);
    }
}

#define WHOLE_BLOCKS(rows) (((rows) + BLOCK - 1) / BLOCK * BLOCK)
#define ROWS ((IS_GRU ? 3 : 1) * UNITS)

static state_t state[UNITS];
static operand_t operands[UNITS];
static value_t frame[PEER_CHANNELS];
static uint8_t filled;
value_t peer_values[WHOLE_BLOCKS(CLASSES)]; /* the scores */

static void step(void)
{
    operand_t input[PEER_CHANNELS];
    value_t drive[WHOLE_BLOCKS(ROWS)], echo[WHOLE_BLOCKS(ROWS)];
    for (int channel = 0; channel < PEER_CHANNELS; channel++) {
        input[channel] = operand(frame[channel] / FRAME, 5);
        frame[channel] = 0;
    }
    filled = 0;
    affine(drive, input_weights, input_rows, ROWS, input, PEER_CHANNELS);
    affine(echo, recurrent_weights, recurrent_rows, ROWS, operands, UNITS);
    for (int unit = 0; unit < UNITS; unit++) {
#if IS_GRU
        value_t reset = sigmoid(drive[unit] + echo[unit]);
        value_t keep = sigmoid(drive[UNITS + unit] + echo[UNITS + unit]);
        value_t candidate = squash(drive[2 * UNITS + unit] + times(reset, echo[2 * UNITS + unit]));
        state[unit] = stored(candidate + times(keep, state[unit] - candidate));
#else
        value_t shared = drive[unit] + echo[unit];
        value_t keep = sigmoid(shared + bias(&gate_offsets[unit]));
        state[unit] = stored(times(times(ZETA, ONE - keep) + NU, squash(shared)) + times(keep, state[unit]));
#endif
        operands[unit] = operand(state[unit], 5 + HEADROOM);
    }
}

void peer_reset(void)
{
    for (int unit = 0; unit < UNITS; unit++) state[unit] = operands[unit] = 0;
    for (int channel = 0; channel < PEER_CHANNELS; channel++) frame[channel] = 0;
    filled = 0;
}

void peer_push(const peer_input_t *sample)
{
    for (int channel = 0; channel < PEER_CHANNELS; channel++) frame[channel] += sample[channel];
    if (++filled == FRAME) step();
}

int peer_classify(void)
{
    int best = 0;
    if (filled) step();
    affine(peer_values, readout_weights, readout_rows, CLASSES, operands, UNITS);
    for (int i = 1; i < CLASSES; i++) {
        if (peer_values[i] > peer_values[best]) best = i;
    }
    return best;
}
