// The three number formats of docs/arithmetic.md, on vectors of VECTOR_BYTES.
#pragma once

#include <cstring>

#include "kernels.hpp"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#if VECTOR_BYTES == 64
#define X86(name) _mm512_##name
#elif VECTOR_BYTES == 32
#define X86(name) _mm256_##name
#elif defined(__SSE2__)
#define X86(name) _mm_##name
#endif

#define KERNEL static inline __attribute__((always_inline))
#define EACH_UNIT _Pragma("GCC unroll 4") for (int i = 0; i < QUAD; ++i)

namespace echomote {
namespace {

using Floats = float __attribute__((vector_size(VECTOR_BYTES)));
using Shorts = int16_t __attribute__((vector_size(VECTOR_BYTES)));
using Ints = int32_t __attribute__((vector_size(VECTOR_BYTES)));
using Bits = long long __attribute__((vector_size(VECTOR_BYTES)));

template <class Scalar> KERNEL Scalar from_word(Word word) {
    Scalar value;
    memcpy(&value, &word, sizeof value);
    return value;
}

template <class V> KERNEL V lesser(V a, V b) { return a < b ? a : b; }
template <class V> KERNEL V greater(V a, V b) { return a > b ? a : b; }
template <class V> KERNEL V magnitude(V a) { return a < 0 ? -a : a; }
KERNEL Floats magnitude(Floats a) { return (Floats)((Ints)a & INT32_MAX); }
#ifdef X86
KERNEL Floats lesser(Floats a, Floats b) { return X86(min_ps)(a, b); }
KERNEL Floats greater(Floats a, Floats b) { return X86(max_ps)(a, b); }
#endif
template <class V> KERNEL V clamp(V a, V limit) { return lesser(greater(a, -limit), limit); }

// A word in every 32 bits.
template <class V> KERNEL V spread(Word word) { return (V)(Ints{} + word); }

// Rounds halves away from zero, as Counts.of does.
KERNEL Ints to_counts(Floats value, float offset, float scale) {
    const Floats scaled = lesser(greater((value - offset) * scale, Floats{} - 32768.0f), Floats{} + 32767.0f);
    const Ints doubled = __builtin_convertvector(scaled * 2.0f, Ints);
    return (doubled - (doubled > 0)) >> 1;
}

struct FloatArithmetic {
    using Vector = Floats;
    using Lane = float;
    using Wide = float;
    static constexpr bool INTEGER = false;
    static constexpr float LOWEST = -1e30f;

    Floats leak, range, numerator[4], denominator[4];
    bool leaky;

    FloatArithmetic(const Network &network, const Block &block)
        : leak(spread<Floats>(block.leak)), range(spread<Floats>(network.tanh[0])),
          leaky(from_word<float>(block.leak) != 1.0f) {
        for (int i = 0; i < 4; ++i) {
            numerator[i] = spread<Floats>(network.tanh[1 + i]);
            denominator[i] = spread<Floats>(network.tanh[5 + i]);
        }
    }

    KERNEL float scale_input(float value, float limit, float gain) { return clamp(value * gain, limit); }
    KERNEL Floats times(Floats value, Word weight) { return value * from_word<float>(weight); }
    KERNEL Floats start(Word bias) { return from_word<float>(bias) - Floats{}; }

    template <Activation KIND> Floats activate(Floats drive) const {
        if (KIND == LINEAR) return drive;
        if (KIND == HARD_TANH) return clamp(drive, Floats{} + 1.0f);
        const Floats value = clamp(drive, range), square = value * value;
        const Floats *p = numerator, *q = denominator;
        return value * (((square * p[3] + p[2]) * square + p[1]) * square + p[0]) /
               (((square * q[3] + q[2]) * square + q[1]) * square + q[0]);
    }

    Floats leak_toward(Floats state, Floats target) const { return state + (target - state) * leak; }
};

// 8-bit states in 16-bit lanes, or 16-bit states in 32-bit lanes. The model's own bounds keep sums in range.
template <class V, class L, int FRACTION, int TABLE_BITS> struct IntegerArithmetic {
    using Vector = V;
    using Lane = L;
    using Wide = int32_t;
    static constexpr bool INTEGER = true, NARROW = sizeof(L) == 2;
    static constexpr L ONE = (1 << FRACTION) - 1, LOWEST = -ONE;
    static constexpr int INTERVAL_BITS = FRACTION + 2 - TABLE_BITS, INTERVALS = 1 << TABLE_BITS;
    static constexpr int LANES = VECTOR_BYTES / sizeof(L);

    // A block's shift and leak. With 16-bit lanes, x86 has one instruction that multiplies and rounds.
    struct Rounding {
        static constexpr bool IN_ONE = NARROW && VECTOR_BYTES > 16;
        V shift, leak;

        explicit Rounding(const Block &block)
            : shift(V{} + (L)(IN_ONE ? 1 << (15 - block.shift) : block.shift)),
              leak(V{} + (L)(IN_ONE ? -256 * block.leak : block.leak)) {}

        V scale_drive(V drive) const {
#if VECTOR_BYTES > 16
            if constexpr (NARROW) return (V)X86(mulhrs_epi16)((Bits)drive, (Bits)shift);
            else return drive >> shift;
#else
            return (NARROW ? drive + (L)(1 << (shift[0] - 1)) : drive) >> shift[0];
#endif
        }

        // How far a state moves. Both factors are negated where a whole leak would not fit otherwise.
        V leak_of(V state, V target) const {
#if VECTOR_BYTES > 16
            if constexpr (NARROW) return (V)X86(mulhrs_epi16)((Bits)(state - target), (Bits)leak);
#endif
            return rounded_shift<FRACTION>(product(target - state, leak));
        }
    };

    // An entry holds a knot in its low half, and the rise to the next knot in its high half.
    alignas(64) L table[64] = {};
    alignas(16) uint8_t knots[16] = {}, rises[16] = {};
    Rounding rounding;
    bool leaky;

    IntegerArithmetic(const Network &network, const Block &block) : rounding(block), leaky(block.leak != 1 << FRACTION) {
        for (int i = 0; i < INTERVALS && block.activation == TANH; ++i) {
            const Word knot = network.tanh[i], rise = network.tanh[i + 1] - knot;
            table[i] = (L)(knot | rise << (4 * sizeof(L)));
            knots[i % 16] = (uint8_t)knot, rises[i % 16] = (uint8_t)rise;
        }
    }

    KERNEL L scale_input(int32_t value, int32_t limit, int32_t gain) {
        constexpr int SHIFT = NARROW ? 24 : 16;
        return (L)((clamp(value, limit) * gain + (1 << (SHIFT - 1))) >> SHIFT);
    }

    // Both factors fit 16 bits; on x86 that product is far quicker than a full 32-bit one.
    KERNEL V product(V a, V b) {
#ifdef X86
        if constexpr (!NARROW) return (V)X86(madd_epi16)((Bits)a, (Bits)b);
#endif
        return a * b;
    }

    KERNEL V times(V value, Word weight) {
#ifndef X86
        if constexpr (!NARROW) weight = (int16_t)weight;
#endif
        return product(value, spread<V>(weight));
    }

    // The plan has scaled the bias by ONE, and in a 16-bit model added the half that rounds the drive.
    KERNEL V start(Word bias) { return spread<V>(bias); }

    template <int SHIFT> KERNEL V rounded_shift(V value) {
#if VECTOR_BYTES > 16
        if constexpr (NARROW) return (V)X86(mulhrs_epi16)((Bits)value, (Bits)(V{} + (L)(1 << (15 - SHIFT))));
#endif
        return (value + (L)(1 << (SHIFT - 1))) >> SHIFT;
    }

    V look_up(V index) const {
#if VECTOR_BYTES == 64
        const V *part = (const V *)table;
        if constexpr (NARROW) return (V)_mm512_permutexvar_epi16((Bits)index, (Bits)part[0]);
        const V low = (V)_mm512_permutex2var_epi32((Bits)part[0], (Bits)index, (Bits)part[1]);
        const V high = (V)_mm512_permutex2var_epi32((Bits)part[2], (Bits)index, (Bits)part[3]);
        return index < 32 ? low : high;
#elif VECTOR_BYTES == 32
        if constexpr (NARROW) {
            const auto pick = [&](const uint8_t *bytes) {
                return (V)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(*(const __m128i *)bytes), (Bits)index);
            };
            return pick(knots) | pick(rises) << 8;  // a lane's high byte picks knots[0], which is 0
        } else return (V)_mm256_i32gather_epi32((const int *)table, (Bits)index, 4);
#else
        V entry{};
        for (int lane = 0; lane < LANES; ++lane) entry[lane] = table[index[lane]];
        return entry;
#endif
    }

    template <Activation KIND> V activate(V drive) const {
        const V value = rounding.scale_drive(drive);
        if (KIND != TANH) return clamp(value, V{} + ONE);
        constexpr int HALF = 4 * sizeof(L);
        const V size = lesser(magnitude(value), V{} + (L)((4 << FRACTION) - 1));
        const V entry = look_up(size >> INTERVAL_BITS), past = size & (L)((1 << INTERVAL_BITS) - 1);
        const V height = (entry & (L)((1 << HALF) - 1)) + rounded_shift<INTERVAL_BITS>(product(entry >> HALF, past));
        return value < 0 ? -height : height;
    }

    V leak_toward(V state, V target) const { return state + rounding.leak_of(state, target); }
};

using Int8Arithmetic = IntegerArithmetic<Shorts, int16_t, 7, 4>;
using Int16Arithmetic = IntegerArithmetic<Ints, int32_t, 14, 6>;

}  // namespace
}  // namespace echomote
