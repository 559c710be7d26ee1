// Turns recordings, one in each vector lane, into each tap's scaled frames, a chunk of time after another.
#pragma once

#include "arena.hpp"
#include "arithmetic.hpp"

namespace echomote {
namespace {

constexpr int CHUNK = 64;
// 16-bit lanes hold this many frames of any sum; then they are emptied into wider ones.
constexpr int NARROW_FRAMES = 128;

// Copies a square of 4 x 4 words, turned over. `from(i)` and `to(i)` are the addresses of their rows.
template <class From, class To> KERNEL void transpose_square(From from, To to) {
    using Row = float __attribute__((vector_size(16), aligned(4)));
    const Row a = *(const Row *)from(0), b = *(const Row *)from(1), c = *(const Row *)from(2), d = *(const Row *)from(3);
    const Row ab01{a[0], b[0], a[1], b[1]}, ab23{a[2], b[2], a[3], b[3]};
    const Row cd01{c[0], d[0], c[1], d[1]}, cd23{c[2], d[2], c[3], d[3]};
    *(Row *)to(0) = Row{ab01[0], ab01[1], cd01[0], cd01[1]};
    *(Row *)to(1) = Row{ab01[2], ab01[3], cd01[2], cd01[3]};
    *(Row *)to(2) = Row{ab23[0], ab23[1], cd23[0], cd23[1]};
    *(Row *)to(3) = Row{ab23[2], ab23[3], cd23[2], cd23[3]};
}

// The recordings that share the lanes. Lanes past `used` have no steps.
template <int LANES> struct Group {
    const int64_t *rows;
    int used;
    int64_t lengths[LANES] = {}, longest = 0;

    Group(const PoolJob &job, size_t first) : rows(job.rows + first), used((int)lesser<size_t>(LANES, job.row_count - first)) {
        for (int lane = 0; lane < used; ++lane) longest = greater(longest, lengths[lane] = job.lengths[rows[lane]]);
    }
};

template <class Arithmetic> class Frames {
    using V = typename Arithmetic::Vector;
    using Lane = typename Arithmetic::Lane;
    using Wide = typename Arithmetic::Wide;
    static constexpr int LANES = VECTOR_BYTES / sizeof(Lane), PARTS = sizeof(Wide) / sizeof(Lane);
    using Wrapping = uint32_t __attribute__((vector_size(VECTOR_BYTES)));

    const Network &network;
    const PoolJob &job;
    const size_t width;  // vectors in one step of every channel
    // Floats must be added in order. Counts need not: they are held as running sums, of which a frame is a difference.
    Floats *samples = nullptr;
    Wrapping *running = nullptr;
    Floats *totals = nullptr;  // of each tap's open frame; for counts, the running sum at its start
    Floats *befores = nullptr;

public:
    Frames(const Network &network, const PoolJob &job) : network(network), job(job), width((size_t)network.channels * PARTS) {}

    void lay_out(Arena &arena) {
        samples = arena.take<Floats>(CHUNK * width);
        running = arena.take<Wrapping>(width);
        totals = arena.take<Floats>(network.tap_count * width);
        befores = arena.take<Floats>(network.tap_count * width);
    }

    void load(const Group<LANES> &group, int64_t start, int steps) {
        if (start == 0) {
            memset(running, 0, width * sizeof *running);
            memset(totals, 0, network.tap_count * width * sizeof *totals);
        }
        const int channels = network.channels, values = steps * channels;
        for (int first = 0; first < LANES; first += 4) {
            const float *from[4];
            int left[4], shared = values;
            for (int i = 0; i < 4; ++i) {
                left[i] = (int)greater<int64_t>(0, lesser<int64_t>(steps, group.lengths[first + i] - start)) * channels;
                from[i] = left[i] ? job.values + (job.starts[group.rows[first + i]] + start) * channels : nullptr;
                shared = lesser(shared, left[i] & ~3);
            }
            float *const to = (float *)samples + first;
            for (int at = 0; at < shared; at += 4)
                transpose_square([&](int i) { return from[i] + at; }, [&](int i) { return to + (size_t)(at + i) * LANES; });
            for (int at = shared; at < values; ++at)
                for (int i = 0; i < 4; ++i) to[(size_t)at * LANES + i] = at < left[i] ? from[i][at] : 0.0f;
        }
        if constexpr (Arithmetic::INTEGER)
            for (size_t i = 0; i < width; ++i) {
                const float offset = network.count_offset[i / PARTS], scale = network.count_scale[i / PARTS];
                Wrapping sum = running[i];
                for (Floats *sample = samples + i; sample < samples + steps * width; sample += width)
                    *sample = (Floats)(sum += (Wrapping)to_counts(*sample, offset, scale));
                running[i] = sum;
            }
    }

    // Frames the loaded chunk for one tap, and returns how many frames ended in it.
    int make(int t, int64_t start, int steps, V *frames, size_t frame_stride, size_t channel_stride) {
        const Tap tap = network.taps[t];
        const int first_end = tap.frame - (int)(start % tap.frame);
        const bool fresh = start < tap.frame;
        for (int c = 0; c < network.channels; ++c) {
            const size_t at = t * width + c * PARTS;
            V *const out = frames + c * channel_stride;
            if constexpr (Arithmetic::INTEGER) frame_counts(tap, c, at, first_end, steps, fresh, out, frame_stride);
            else frame_floats(tap, c, at, first_end, steps, fresh, out, frame_stride);
        }
        return steps < first_end ? 0 : (steps - first_end) / tap.frame + 1;
    }

private:
    void frame_floats(const Tap tap, int c, size_t at, int end, int steps, bool fresh, V *out, size_t stride) {
        const Floats limit = spread<Floats>(tap.limit[c]), gain = spread<Floats>(tap.gain[c]);
        Floats total = totals[at], before = tap.centre ? spread<Floats>(tap.centre[c]) : befores[at];
        const Floats *const sample = samples + c;
        const size_t apart = width;
        for (int step = 0; step < steps;) {
            total += sample[step * apart];
            if (++step < end) continue;
            if (fresh && !tap.centre) before = total, fresh = false;
            *out = (V)clamp((total - before) * gain, limit);
            if (!tap.centre) before = total;
            total = Floats{}, end += tap.frame, out += stride;
        }
        totals[at] = total, befores[at] = before;
    }

    void frame_counts(const Tap tap, int c, size_t at, int end, int steps, bool fresh, V *out, size_t stride) {
        constexpr int SHIFT = PARTS == 2 ? 24 : 16;
        typedef Lane Narrowed __attribute__((vector_size(VECTOR_BYTES / PARTS)));
        const Ints limit = spread<Ints>(tap.limit[c]), gain = spread<Ints>(tap.gain[c]);
        const size_t apart = width;
        for (int part = 0; part < PARTS; ++part, ++at) {
            Wrapping opening = (Wrapping)totals[at];
            Ints before = tap.centre ? spread<Ints>(tap.centre[c]) : (Ints)befores[at];
            const Floats *const sample = samples + c * PARTS + part;
            if (fresh && !tap.centre && end <= steps) before = (Ints)sample[(end - 1) * apart];
            V *frame = out;
            for (int last = end - 1; last < steps; last += tap.frame, frame += stride) {
                const Wrapping closing = (Wrapping)sample[last * apart];
                const Ints total = (Ints)(closing - opening);
                const Ints scaled = (clamp(total - before, limit) * gain + (1 << (SHIFT - 1))) >> SHIFT;
                ((Narrowed *)frame)[part] = __builtin_convertvector(scaled, Narrowed);
                if (!tap.centre) before = total;
                opening = closing;
            }
            totals[at] = (Floats)opening, befores[at] = (Floats)before;
        }
    }
};

}  // namespace
}  // namespace echomote
